// An order's events reach its ERP in their order. This decides which may go, and which never will.
import type { Transaction } from '../database/transaction.js';
import { ORDER_OF_EVENT, type EventHead } from '../events/load-events.js';

/** SQL for the events that an ERP is sent. It has no use for its own word. */
export const DELIVERED: string = `type <> 'order.acknowledged'`;

export interface Due extends EventHead {
  bytes: number;
  /** How the deliveries of its order's earlier events stand. */
  earlier: { open: boolean; mayBeBooked: boolean; rejected: string[] | null } | null;
}

// An event with no delivery was before the ERP's time, or has been completed and purged.
const EARLIER = `
  SELECT json_build_object(
    'open', bool_or(state IN ('pending', 'unresolved')) IS TRUE,
    'mayBeBooked', bool_or(state IS NULL OR state <> 'rejected' AND NOT unbooked) IS TRUE,
    'rejected', array_agg(before.id) FILTER (WHERE state = 'rejected'))
  FROM events AS before LEFT JOIN LATERAL (
    SELECT state, unbooked FROM deliveries WHERE tenant_id = $1 AND id = before.id LIMIT 1
  ) delivery ON true
  WHERE before.tenant_id = $1 AND before.order_id = events.order_id
    AND before.serial < events.serial AND before.${DELIVERED}`;

/** SQL from FROM on, for the deliveries whose time has come. */
export const dueDeliveries = (tenantId: string): string => `
  FROM deliveries WHERE tenant_id = ${tenantId} AND state = 'pending' AND due_at <= statement_timestamp() ORDER BY due_at`;

/** The caller locks the ERP. */
export function findDue(transaction: Transaction, tenantId: string, limit: number): Promise<Due[]> {
  return transaction.query(
    `SELECT events.id, events.type, events.order_id AS "orderId",
            (SELECT coalesce(earlier.bytes, orders.bytes) ${ORDER_OF_EVENT}) AS bytes,
            CASE WHEN events.type <> 'order.created' THEN (${EARLIER}) END AS earlier
     FROM (SELECT id, order_id ${dueDeliveries('$1')} LIMIT $2) due, LATERAL (
       SELECT * FROM events WHERE (tenant_id, order_id, id) = ($1, due.order_id, due.id) LIMIT 1
     ) events`,
    [tenantId, limit],
  );
}

/** An amendment holds the whole order, so it may follow a refusal. It then overtakes what was refused. */
export function nextStep({ type, earlier }: Due): 'send' | 'wait' | 'dismiss' {
  if (earlier?.open) return 'wait';
  return type === 'order.cancelled' && !earlier?.mayBeBooked ? 'dismiss' : 'send';
}

/** SQL for the deliveries of the tenant `$1` with the ids `$2`, by one probe each. */
export const CHOSEN: string = `ctid = ANY (ARRAY(
  SELECT (SELECT ctid FROM deliveries WHERE tenant_id = $1 AND id = chosen) FROM unnest($2::uuid[]) AS chosen))`;

/**
 * Waiting costs nothing, because `wakeLater` ends it. The time is for when an instance of release
 * 0.1.0, which wakes nothing, completes the delivery before.
 */
export async function putOff(
  transaction: Transaction,
  tenantId: string,
  ids: string[],
): Promise<void> {
  if (ids.length === 0) return;
  await transaction.query(
    `UPDATE deliveries SET due_at = now() + interval '15 min' + random() * interval '15 min' WHERE ${CHOSEN}`,
    [tenantId, ids],
  );
}

/** Has the deliveries that may be waiting for these be looked at again. The caller locks the ERP. */
export async function wakeLater(
  transaction: Transaction,
  tenantId: string,
  settled: Pick<EventHead, 'id' | 'orderId'>[],
): Promise<void> {
  if (settled.length === 0) return;
  await transaction.query(
    `UPDATE deliveries SET due_at = now() WHERE ctid = ANY (ARRAY(
       SELECT (SELECT ctid FROM deliveries WHERE tenant_id = $1 AND id = other.id)
       FROM unnest($2::uuid[], $3::uuid[]) AS settled (id, order_id), LATERAL (
         SELECT id FROM events WHERE tenant_id = $1 AND order_id = settled.order_id AND id <> settled.id OFFSET 0
       ) other
     )) AND state || '' = 'pending' AND budget_attempts = 0 AND due_at > now()`,
    [tenantId, settled.map(({ id }) => id), settled.map(({ orderId }) => orderId)],
  );
}

/** One that has been completed meanwhile stays so. */
export async function dismiss(
  transaction: Transaction,
  tenantId: string,
  ids: string[],
): Promise<void> {
  if (ids.length === 0) return;
  await transaction.query(
    `UPDATE deliveries SET state = 'dismissed', unbooked = unbooked OR state = 'rejected' OR attempts = 0
     WHERE ${CHOSEN} AND completed_at IS NULL`,
    [tenantId, ids],
  );
}
