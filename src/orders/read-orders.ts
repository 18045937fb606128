import type { Order } from '../api/types.js';
import type { Transaction } from '../core/postgres/transaction.js';
import { byExternalId, byKey } from './lookups.js';
import type { OrderRow } from './order.entity.js';
import { orderNotFound, RECEIPT_COLUMNS, type ReceiptRow } from './receipt.js';

export const UUID: RegExp = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** An id in any letter case. What cannot be one names no order. */
export function orderIdOf(text: string | undefined): string {
  const id = text?.trim().toLowerCase() ?? '';
  if (!UUID.test(id)) throw orderNotFound();
  return id;
}

/** The orders as they are now, in the order of `ids`. Unknown ones are left out, as are those over `maxBytes`. */
export async function loadOrders(
  transaction: Transaction,
  tenantId: string,
  ids: string[],
  maxBytes: number = 2 ** 30,
): Promise<Order[]> {
  const rows = await transaction.query<OrderRow>(
    `SELECT found.* FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted (id, place), LATERAL (
       SELECT ${RECEIPT_COLUMNS}, idempotency_key AS "idempotencyKey", lines, details,
              cancelled_at AS "cancelledAt", cancel_reason AS "cancelReason",
              redacted_at AS "redactedAt"
       FROM orders WHERE tenant_id = $1 AND id = wanted.id AND bytes <= $3 LIMIT 1
     ) found ORDER BY place`,
    [tenantId, ids, maxBytes],
  );
  return rows.map((row) => ({
    id: row.id,
    externalId: row.externalId ?? undefined,
    status: row.status,
    idempotencyKey: row.idempotencyKey,
    currency: row.currency,
    lines: row.lines,
    ...row.details,
    total: row.total,
    createdAt: row.createdAt.toISOString(),
    cancelledAt: row.cancelledAt?.toISOString(),
    cancelReason: row.cancelReason ?? undefined,
    redactedAt: row.redactedAt?.toISOString(),
  }));
}

export async function sizeOfOrder(
  transaction: Transaction,
  tenantId: string,
  id: string,
): Promise<number> {
  const statement = 'SELECT bytes FROM orders WHERE tenant_id = $1 AND id = $2';
  const [order] = await transaction.query<{ bytes: number }>(statement, [tenantId, id]);
  if (!order) throw orderNotFound();
  return order.bytes;
}

/** Newest first. A key makes a second order only with other input, after it has expired. */
export async function findOrdersByKey(
  transaction: Transaction,
  tenantId: string,
  key: string,
): Promise<ReceiptRow[]> {
  return transaction.query(
    `SELECT * FROM (SELECT ${RECEIPT_COLUMNS} ${byKey('$2')}) made ORDER BY "createdAt" DESC`,
    [tenantId, key],
  );
}

export async function findOrderByExternalId(
  transaction: Transaction,
  tenantId: string,
  externalId: string,
): Promise<ReceiptRow | undefined> {
  const [order] = await transaction.query<ReceiptRow>(
    `SELECT ${RECEIPT_COLUMNS} ${byExternalId('$2')}`,
    [tenantId, externalId],
  );
  return order;
}
