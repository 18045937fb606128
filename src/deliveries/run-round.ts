import type { OrderEvent } from '../api/types.js';
import type { Transaction } from '../database/transaction.js';
import { loadEvents } from '../events/load-events.js';
import { enqueueEvents, finishAttempts, startAttempts } from './delivery-queue.js';
import type { FinishedAttempt, StartedAttempt } from './delivery-queue.js';
import { lockErps, noteHealth, takeTurn, type Turn } from './erp-turns.js';
import { dismiss, findDue, nextStep, putOff } from './sequence.js';

/** What one tenant asks of a round: results to record, and room for new calls. */
export interface Request {
  tenantId: string;
  finished: FinishedAttempt[];
  room: { calls: number; bytes: number };
}

export interface Call {
  erp: Turn;
  event: OrderEvent;
  attempt: StartedAttempt;
}

export interface Served {
  calls: Call[];
  /** Whether another round would find more to do at once. */
  hasMore: boolean;
}

const ENQUEUE_STEP = 250;
/** Calls a turn while nothing gets through. */
const MAX_PROBES = 8;

/**
 * Serves tenants side by side, so that their statements share round trips. One whose ERP another
 * instance is serving gets `undefined`, and nothing of its request is done.
 */
export async function runRound(
  transaction: Transaction,
  requests: Request[],
  leaseMs: number,
): Promise<(Served | undefined)[]> {
  const held = await lockErps(
    transaction,
    requests.map(({ tenantId }) => tenantId),
  );
  return Promise.all(
    requests.map(async (request) =>
      held.has(request.tenantId) ? undefined : serve(transaction, request, leaseMs),
    ),
  );
}

async function serve(
  transaction: Transaction,
  { tenantId, finished, room }: Request,
  leaseMs: number,
): Promise<Served> {
  const healthy = finished.some(({ state }) => state === 'completed' || state === 'rejected');
  const [, , erp] = await Promise.all([
    finished.length > 0 && noteHealth(transaction, tenantId, healthy),
    finished.length > 0 && finishAttempts(transaction, tenantId, finished),
    room.calls > 0 && takeTurn(transaction, tenantId),
  ]);
  if (!erp) return { calls: [], hasMore: false };

  const limit = erp.failing ? Math.min(room.calls, MAX_PROBES) : room.calls;
  const [, due] = await Promise.all([
    erp.hasNews && enqueueEvents(transaction, tenantId, ENQUEUE_STEP),
    findDue(transaction, tenantId, limit),
  ]);
  const steps = due.map(nextStep);
  let bytes = 0;
  const sending = due.filter(
    (each, at) => steps[at] === 'send' && (bytes += each.bytes) - each.bytes < room.bytes,
  );
  const waiting = due.filter((_, at) => steps[at] === 'wait');
  const needless = due.filter((_, at) => steps[at] === 'dismiss');
  const dismissed = [...sending, ...needless]
    .flatMap((each) => each.earlier?.rejected ?? [])
    .concat(needless.map(({ id }) => id));

  // The events come first, so that they are parsed here while the database writes.
  const [events, attempts] = await Promise.all([
    sending.length > 0 ? loadEvents(transaction, tenantId, sending) : [],
    startAttempts(transaction, tenantId, sending, leaseMs),
    putOff(
      transaction,
      tenantId,
      waiting.map(({ id }) => id),
    ),
    dismiss(transaction, tenantId, dismissed),
  ]);
  return {
    calls: attempts.map((attempt) => ({
      erp,
      attempt,
      event: events.find(({ id }) => id === attempt.id) as OrderEvent,
    })),
    hasMore: due.length === limit && waiting.length + needless.length > 0 && !erp.failing,
  };
}
