import { randomUUID } from 'node:crypto';
import { v7 as uuid } from 'uuid';
import type { PricedOrder } from '../api/types.js';
import type { Transaction } from '../core/postgres/transaction.js';
import type { Attempt } from '../core/operation.js';
import { byExternalId, byKey } from './lookups.js';
import { toColumns } from './order-content.js';
import { RECEIPT_COLUMNS, type ReceiptRow } from './receipt.js';

export interface EarlierOrder extends ReceiptRow {
  idempotencyKey: string;
  /** Whether any of its versions has the content that was sent. */
  hasHadContent: boolean;
}

export type Insertion = { created: ReceiptRow } | { earlier: EarlierOrder };

// Of a row of `orders`, for the fingerprint of a row `sent`.
const HAS_HAD_CONTENT = `(
  decode(sent.fingerprint, 'hex') IN (orders.fingerprint, amended_fingerprint) OR version > 2 AND (
    SELECT true FROM order_versions WHERE tenant_id = $1 AND order_id = orders.id
      AND fingerprint = decode(sent.fingerprint, 'hex') LIMIT 1)
) IS TRUE`;

const INSERT_ORDERS = `
  WITH sent AS MATERIALIZED (
    SELECT *, date_trunc('milliseconds', statement_timestamp()) AS now,
      CASE WHEN "externalId" IS NOT NULL THEN (SELECT id ${byExternalId('sent."externalId"')})
      ELSE (SELECT id ${byKey('sent.key', HAS_HAD_CONTENT)} LIMIT 1)
      END AS earlier_id
    FROM jsonb_to_recordset($2) AS sent (
      id uuid, "eventId" uuid, key text, fingerprint text, "externalId" text, currency text,
      total numeric, lines jsonb, details jsonb, bytes integer)
  ), inserted AS (
    INSERT INTO orders (tenant_id, id, external_id, idempotency_key, fingerprint, status,
                        currency, total, lines, details, bytes, created_at)
    SELECT $1, id, "externalId", key, decode(fingerprint, 'hex'), 'received',
           currency, total, lines, details, bytes, now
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
    return { id: uuid(), eventId: randomUUID(), key, fingerprint, ...toColumns(command, bytes) };
  });
  const rows = await transaction.query<Inserted>(INSERT_ORDERS, [tenantId, JSON.stringify(sent)]);
  const { now: createdAt, earlierIds } = rows[0] as Inserted;
  const late = sent.filter(({ id }) => earlierIds?.[id]);
  const earlier = await readEarlier(
    transaction,
    tenantId,
    late.map(({ id }) => earlierIds?.[id] as string),
    late.map(({ fingerprint }) => fingerprint),
  );

  return sent.map(({ id, externalId, currency, total }): Insertion => {
    if (earlierIds?.[id]) return { earlier: earlier.shift() as EarlierOrder };
    return {
      created: { id, externalId, status: 'received', currency, total, createdAt, version: 1 },
    };
  });
}

async function readEarlier(
  transaction: Transaction,
  tenantId: string,
  ids: string[],
  fingerprints: string[],
): Promise<EarlierOrder[]> {
  if (ids.length === 0) return [];
  return transaction.query(
    `SELECT found.* FROM unnest($2::uuid[], $3::text[]) WITH ORDINALITY AS sent (id, fingerprint, place),
     LATERAL (
       SELECT ${RECEIPT_COLUMNS}, idempotency_key AS "idempotencyKey",
              ${HAS_HAD_CONTENT} AS "hasHadContent"
       FROM orders WHERE tenant_id = $1 AND id = sent.id LIMIT 1
     ) found ORDER BY place`,
    [tenantId, ids, fingerprints],
  );
}
