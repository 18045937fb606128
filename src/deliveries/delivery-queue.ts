import type { Transaction } from '../database/transaction.js';
import { numberEvents } from '../events/number-events.js';
import type { DeliveryState } from './delivery.entity.js';
import { CHOSEN, DELIVERED, wakeLater, type Due } from './sequence.js';

export interface StartedAttempt extends Due {
  number: number;
  requestId: string;
  /** Attempts and milliseconds spent of the budget, this attempt included. */
  budgetAttempts: number;
  budgetAgeMs: number;
}

export interface FinishedAttempt {
  id: string;
  orderId: string;
  number: number;
  result: string;
  answer?: string | undefined;
  state: DeliveryState;
  retryInMs: number;
}

/** SQL that makes a delivery pending again with a whole budget. Its key and its history stay. */
export const RESTART: string = `state = 'pending', completed_at = NULL, due_at = now(),
  budget_attempts = 0, budget_started_at = NULL`;

/** SQL for how many events after the place of a row of `table` have no delivery yet. */
export const backlogOf = (table: string): string => `(
  (SELECT count(*) FROM events
   WHERE tenant_id = ${table}.tenant_id AND position > ${table}.position AND ${DELIVERED}) +
  (SELECT count(*) FROM events
   WHERE tenant_id = ${table}.tenant_id AND position IS NULL AND ${DELIVERED}))::integer`;

/** Makes deliveries of the next events in the feed, and says how many it has passed. The caller locks the ERP. */
export async function enqueueEvents(
  transaction: Transaction,
  tenantId: string,
  limit: number,
): Promise<number> {
  const [, [enqueued]] = await Promise.all([
    numberEvents(transaction, tenantId, limit),
    transaction.query<{ count: number }>(
      `WITH next AS MATERIALIZED (
       SELECT id, order_id, type, position, serial FROM events
       WHERE tenant_id = $1 AND position > (SELECT position FROM erps WHERE tenant_id = $1)
       ORDER BY position LIMIT $2
     ), enqueued AS (
       INSERT INTO deliveries (tenant_id, id, order_id, type, due_at, after_id)
       SELECT $1, id, order_id, type, now(), CASE WHEN type <> 'order.created' THEN (
         SELECT (array_agg(id ORDER BY serial DESC))[1] FROM events
         WHERE tenant_id = $1 AND order_id = next.order_id AND serial < next.serial AND ${DELIVERED}
       ) END FROM next WHERE ${DELIVERED}
       -- Only after "erp set --from-start", which asks for everything again.
       ON CONFLICT (tenant_id, id) DO UPDATE SET ${RESTART} WHERE deliveries.state <> 'dismissed'
     )
     UPDATE erps SET position = coalesce((SELECT max(position) FROM next), position)
     WHERE tenant_id = $1 RETURNING (SELECT count(*)::integer FROM next)`,
      [tenantId, limit],
    ),
  ]);
  return enqueued?.count ?? 0;
}

/**
 * Starts an attempt at each. It becomes due again when its lease ends, which is how the deliveries
 * of a killed instance are taken up.
 */
export async function startAttempts(
  transaction: Transaction,
  tenantId: string,
  due: Due[],
  leaseMs: number,
): Promise<StartedAttempt[]> {
  if (due.length === 0) return [];
  const started = await transaction.query<StartedAttempt>(
    `WITH started AS (
       UPDATE deliveries SET attempts = attempts + 1, budget_attempts = budget_attempts + 1,
         budget_started_at = coalesce(budget_started_at, now()),
         due_at = clock_timestamp() + $3 * interval '1 ms'
       WHERE ${CHOSEN}
       RETURNING id, attempts AS number,
         gen_random_uuid() AS "requestId", budget_attempts AS "budgetAttempts",
         (extract(epoch FROM now() - budget_started_at) * 1000)::float8 AS "budgetAgeMs"
     ), recorded AS (
       INSERT INTO delivery_attempts (tenant_id, delivery_id, number, request_id)
       SELECT $1, id, number, "requestId" FROM started
     )
     SELECT * FROM started`,
    [tenantId, due.map(({ id }) => id), leaseMs],
  );
  return started.map((attempt) => ({ ...due.find(({ id }) => id === attempt.id), ...attempt }));
}

/** A success always counts. A failure counts only if nothing has happened to its delivery since. */
export async function finishAttempts(
  transaction: Transaction,
  tenantId: string,
  finished: FinishedAttempt[],
): Promise<void> {
  const recording = transaction.query(
    `WITH finished AS MATERIALIZED (
       SELECT finished.*,
         (SELECT ctid FROM deliveries WHERE tenant_id = $1 AND id = finished.id) AS delivery,
         (SELECT ctid FROM delivery_attempts WHERE tenant_id = $1 AND delivery_id = finished.id
            AND number = finished.number) AS attempt
       FROM jsonb_to_recordset($2)
         AS finished (id uuid, "orderId" uuid, number integer, result text, answer text, state text, "retryInMs" float8)
     ), recorded AS (
       UPDATE delivery_attempts SET result = finished.result, answer = coalesce(
         delivery_attempts.answer, CASE WHEN finished.answer IS NOT NULL THEN (
           SELECT finished.answer FROM orders
           WHERE tenant_id = $1 AND id = "orderId" AND redacted_at IS NULL) END)
       FROM finished WHERE delivery_attempts.ctid = finished.attempt
     )
     UPDATE deliveries SET state = finished.state, due_at = now() + "retryInMs" * interval '1 ms',
       completed_at = CASE WHEN finished.state = 'completed' THEN now() END
     FROM finished WHERE deliveries.ctid = finished.delivery AND (
       finished.state = 'completed' OR (attempts = finished.number
         AND budget_attempts > 0 AND deliveries.state = 'pending'))`,
    [tenantId, JSON.stringify(finished)],
  );
  const settled = finished.filter(({ state }) => state === 'completed' || state === 'rejected');
  await Promise.all([recording, wakeLater(transaction, tenantId, settled)]);
}
