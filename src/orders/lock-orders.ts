import type { Attempt, Verdict } from '../core/operation.js';
import type { Transaction } from '../core/postgres/transaction.js';
import { orderNotFound, RECEIPT_COLUMNS, type ReceiptRow } from './receipt.js';

export interface LockedOrder extends ReceiptRow {
  /** The row's address, which holds for as long as its lock. */
  ctid: string;
}

const LOCK_ORDERS = `
  SELECT locked.*, CASE WHEN locked.id IS NULL THEN
      (SELECT true FROM orders WHERE tenant_id = $1 AND id = wanted.id) END AS held
  FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted (id, place) LEFT JOIN LATERAL (
    SELECT ctid, ${RECEIPT_COLUMNS} FROM orders WHERE tenant_id = $1 AND id = wanted.id
    LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
  ) locked ON true ORDER BY place`;

/**
 * Locks the order of each attempt, and lets `judge` decide on it. An order that another transaction
 * holds is waited for in memory: waiting here would take a connection, and hold up the whole set.
 */
export async function withOrders<Command extends { id: string }>(
  transaction: Transaction,
  attempts: Attempt<Command>[],
  judge: (order: LockedOrder, attempt: Attempt<Command>) => Verdict,
): Promise<Verdict[]> {
  const rows = await transaction.query<LockedOrder & { held: boolean | null }>(LOCK_ORDERS, [
    (attempts[0] as Attempt).tenantId,
    attempts.map(({ command }) => command.id),
  ]);
  return rows.map((row, at) => {
    if (row.id) return judge(row, attempts[at] as Attempt<Command>);
    return row.held ? 'subject in use' : orderNotFound();
  });
}
