import { Webhook } from 'standardwebhooks';
import { Agent, request } from 'undici';
import type { OrderEvent } from '../api/types.js';
import { VERSION } from '../config/version.js';
import type { StartedAttempt } from './delivery-queue.js';
import type { Erp } from './erp.entity.js';

export interface Reply {
  /** 0 if there was no answer. `failure` then says why. */
  status: number;
  retryAfter?: string | undefined;
  failure?: string;
}

const MAX_RESPONSE_BYTES = 64 * 1024;
// Follows no redirect. The signal below is the one time limit.
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

/** One signed POST. It never throws, and never keeps what the other side wrote. */
export async function sendEvent(
  erp: Pick<Erp, 'url' | 'secret'>,
  event: OrderEvent,
  attempt: StartedAttempt,
  timeoutMs: number,
): Promise<Reply> {
  const body = JSON.stringify(event);
  const now = new Date();
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const headers = {
      'Content-Type': 'application/json',
      'User-Agent': `order-once/${VERSION}`,
      'Idempotency-Key': event.id,
      'Idempotency-Attempt': String(attempt.number),
      'X-Request-Id': attempt.requestId,
      'webhook-id': event.id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': new Webhook(erp.secret).sign(event.id, now, body),
    };
    const response = await request(erp.url, { method: 'POST', headers, body, signal, dispatcher });
    // The status is the answer, whatever becomes of the rest.
    await response.body.dump({ limit: MAX_RESPONSE_BYTES, signal }).catch(() => undefined);
    return { status: response.statusCode, retryAfter: response.headers['retry-after']?.toString() };
  } catch (error) {
    const { code = 'network error' } = error as NodeJS.ErrnoException;
    return { status: 0, failure: signal.aborted ? 'timeout' : code };
  }
}
