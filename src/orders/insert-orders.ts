import { randomUUID } from 'node:crypto';
import { v7 as uuid } from 'uuid';
import type { PricedOrder } from '../api/types.js';
import type { Transaction } from '../core/postgres/transaction.js';
import type { Attempt } from '../core/operation.js';
import { byExternalId, byKey } from './lookups.js';
import { RECEIPT_COLUMNS, type ReceiptRow } from './receipt.js';

export interface EarlierOrder extends ReceiptRow {
  idempotencyKey: string;
  fingerprint: string;
}

export type Insertion = { created: ReceiptRow } | { earlier: EarlierOrder };

const INSERT_ORDERS = `
  WITH sent AS MATERIALIZED (
    SELECT *, date_trunc('milliseconds', statement_timestamp()) AS now,
      CASE WHEN "externalId" IS NOT NULL THEN (SELECT id ${byExternalId('sent."externalId"')})
      ELSE (SELECT id ${byKey('sent.key', "fingerprint = decode(sent.fingerprint, 'hex')")})
      END AS earlier_id
    FROM jsonb_to_recordset($2) AS sent (
      id uuid, "eventId" uuid, key text, fingerprint text, "externalId" text, currency text,
      total numeric, lines jsonb, details jsonb, size integer)
  ), inserted AS (
    INSERT INTO orders (tenant_id, id, external_id, idempotency_key, fingerprint, status,
                        currency, total, lines, details, bytes, created_at)
    SELECT $1, id, "externalId", key, decode(fingerprint, 'hex'), 'received',
           currency, total, lines, details, size, now
    FROM sent WHERE earlier_id IS NULL
  ), announced AS (
    INSERT INTO events (tenant_id, order_id, type, id)
    SELECT $1, id, 'order.created', "eventId" FROM sent WHERE earlier_id IS NULL
  )
  SELECT min(now) AS now,
         json_object_agg(id, earlier_id) FILTER (WHERE earlier_id IS NOT NULL) AS "earlierIds"
  FROM sent`;

interface Inserted {
  now: Date;
  earlierIds: Record<string, string> | null;
}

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
): Promise<Insertion[]> {
  const { tenantId } = attempts[0] as Attempt;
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
  const rows = await transaction.query<Inserted>(INSERT_ORDERS, [tenantId, JSON.stringify(sent)]);
  const { now: createdAt, earlierIds } = rows[0] as Inserted;
  const found = earlierIds && (await readEarlier(transaction, tenantId, Object.values(earlierIds)));

  return sent.map(({ id, externalId, currency, total }): Insertion => {
    if (!earlierIds?.[id])
      return { created: { id, externalId, status: 'received', currency, total, createdAt } };
    return { earlier: found?.find((order) => order.id === earlierIds[id]) as EarlierOrder };
  });
}

function readEarlier(
  transaction: Transaction,
  tenantId: string,
  ids: string[],
): Promise<EarlierOrder[]> {
  return transaction.query(
    `SELECT found.* FROM unnest($2::uuid[]) AS wanted (id), LATERAL (
       SELECT ${RECEIPT_COLUMNS}, idempotency_key AS "idempotencyKey",
              encode(fingerprint, 'hex') AS fingerprint
       FROM orders WHERE tenant_id = $1 AND id = wanted.id LIMIT 1
     ) found`,
    [tenantId, ids],
  );
}
