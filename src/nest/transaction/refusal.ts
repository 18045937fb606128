// On any other route `void audit.log()` succeeds. Here its query may be refused, and Node would end
// the process for the rejection that nobody handles.
import { log } from '../log.js';

class TransactionRefusal extends Error {
  override readonly name: string = 'TransactionRefusal';
}

/** An error for a query that the module does not let through. Left unhandled, it is only logged. */
export function refusal(message: string, cause?: unknown): Error {
  process.off('unhandledRejection', onRejection).on('unhandledRejection', onRejection);
  return new TransactionRefusal(message, cause === undefined ? undefined : { cause });
}

function onRejection(reason: unknown): void {
  const error = (reason as { driverError?: unknown } | undefined)?.driverError ?? reason;
  if (error instanceof TransactionRefusal) {
    log.error(`Work that a handler left running failed. ${error.message}`);
  } else if (process.listenerCount('unhandledRejection') === 1) {
    // Not ours, so Node is to deal with it as if nobody had listened.
    process.off('unhandledRejection', onRejection);
    void Promise.reject(reason);
  }
}
