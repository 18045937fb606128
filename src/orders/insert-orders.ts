import { randomUUID } from 'node:crypto';
import { v7 as uuid } from 'uuid';
import type { PricedOrder } from '../client/types.js';
import type { Transaction } from '../database/transaction.js';
import type { Attempt } from '../idempotency/operation.js';
import { byExternalId, byKey } from './lookups.js';
import { RECEIPT_COLUMNS, type ReceiptRow } from './receipt.js';

/** The order that an attempt made or, if `isNew` is false, the one that was there before it. */
export interface StoredOrder extends ReceiptRow {
  isNew: boolean;
  idempotencyKey: string;
  fingerprint: string;
}

const COLUMNS = `${RECEIPT_COLUMNS}, idempotency_key AS "idempotencyKey",
  encode(fingerprint, 'hex') AS fingerprint`;

const SAME_INPUT_AND_NO_EXTERNAL_ID = `sent."externalId" IS NULL
  AND fingerprint = decode(sent.fingerprint, 'hex')`;

const INSERT_ORDERS = `
  WITH sent AS MATERIALIZED (
    SELECT *, date_trunc('milliseconds', statement_timestamp()) AS now
    FROM jsonb_to_recordset($2) AS sent (
      id uuid, "eventId" uuid, key text, fingerprint text, "externalId" text, currency text,
      total numeric, lines jsonb, details jsonb, size integer)
  ), earlier AS MATERIALIZED (
    SELECT sent.id AS sent_id, found.* FROM sent, LATERAL (
      (SELECT ${COLUMNS} ${byExternalId('sent."externalId"')})
      UNION ALL
      (SELECT ${COLUMNS} ${byKey('sent.key', SAME_INPUT_AND_NO_EXTERNAL_ID)})
      LIMIT 1
    ) found
  ), fresh AS NOT MATERIALIZED (
    SELECT * FROM sent WHERE id NOT IN (SELECT sent_id FROM earlier)
  ), inserted AS (
    INSERT INTO orders (tenant_id, id, external_id, idempotency_key, fingerprint, status,
                        currency, total, lines, details, bytes, created_at)
    SELECT $1, id, "externalId", key, decode(fingerprint, 'hex'), 'received',
           currency, total, lines, details, size, now
    FROM fresh RETURNING ${COLUMNS}
  ), announced AS (
    INSERT INTO events (tenant_id, order_id, type, id)
    SELECT $1, id, 'order.created', "eventId" FROM fresh
  )
  SELECT true AS "isNew", id AS "sentId", * FROM inserted
  UNION ALL SELECT false, * FROM earlier`;

// What the totals, the ids and the times add to the input, as JSON.
const ADDED_BYTES = { order: 400, line: 40 };

/**
 * Inserts one tenant's orders and their events in one statement, skipping each that exists already.
 * The claim holds every key and externalId here, so no other transaction can insert between the
 * look and the write, and this never waits for one. The unique indexes stand behind that.
 */
export async function insertOrders(
  transaction: Transaction,
  attempts: readonly Attempt<PricedOrder>[],
): Promise<StoredOrder[]> {
  const sent = attempts.map(({ key, fingerprint, bytes, command }) => {
    const { externalId = null, currency, total, lines, ...details } = command;
    const size = bytes + ADDED_BYTES.order + ADDED_BYTES.line * lines.length;
    return {
      id: uuid(),
      eventId: randomUUID(),
      key,
      fingerprint,
      externalId,
      currency,
      total,
      lines,
      details,
      size,
    };
  });
  const rows = await transaction.query<StoredOrder & { sentId: string }>(INSERT_ORDERS, [
    attempts[0]?.tenantId ?? null,
    JSON.stringify(sent),
  ]);
  const bySentId = new Map(rows.map((row) => [row.sentId, row]));
  return sent.map(({ id }) => bySentId.get(id) as StoredOrder);
}
