import { randomUUID } from 'node:crypto';
import { v7 as uuid } from 'uuid';
import type { PricedOrder } from '../api/types.js';
import type { Transaction } from '../database/transaction.js';
import type { Attempt } from '../sets/operation.js';
import { toColumns } from './order-content.js';
import type { ReceiptRow } from './receipt.js';

const INSERT_ORDERS = `
  WITH sent AS MATERIALIZED (
    SELECT * FROM jsonb_to_recordset($2) AS sent (
      id uuid, "eventId" uuid, key text, "apiKeyId" text, fingerprint text, "externalId" text, currency text,
      total numeric, lines jsonb, details jsonb, bytes integer)
  ), inserted AS (
    INSERT INTO orders (tenant_id, id, external_id, idempotency_key, fingerprint, status,
                        currency, total, lines, details, bytes, created_at)
    SELECT $1, id, "externalId", key, decode(fingerprint, 'hex'), 'received',
           currency, total, lines, details, bytes, $3
    FROM sent
  )
  INSERT INTO events (tenant_id, order_id, type, id, api_key_id)
  SELECT $1, id, 'order.created', "eventId", "apiKeyId" FROM sent`;

/**
 * Inserts one tenant's orders and their events. The receipts are known beforehand, so the statement
 * travels with the save and the COMMIT, and fails them if a unique index objects.
 */
export function insertOrders(
  transaction: Transaction,
  attempts: Attempt<PricedOrder>[],
  createdAt: Date,
): ReceiptRow[] {
  if (!attempts[0]) return [];
  const sent = attempts.map(({ key, apiKeyId, fingerprint, bytes, command }) => {
    return {
      id: uuid(),
      eventId: randomUUID(),
      key,
      apiKeyId,
      fingerprint,
      ...toColumns(command, bytes),
    };
  });
  const { tenantId } = attempts[0];
  transaction.write(INSERT_ORDERS, [tenantId, JSON.stringify(sent), createdAt.toISOString()]);
  return sent.map(({ id, externalId, currency, total }) => {
    return { id, externalId, status: 'received', currency, total, createdAt, version: 1 };
  });
}
