import type { Transaction } from '../database/transaction.js';
import { STATUSES, ACKNOWLEDGEMENTS, type OrderQuery } from './order-query.js';
import { cursorInvalid, cutPage, DEFAULT_LIMIT, type Sized } from './page.js';
import { creationTimesOf, PLACED_AT } from './placed-orders.js';
import { UUID } from './read-orders.js';

type Listed = Sized & { id: string };

/** Times are ISO 8601 in UTC, which sorts as text. These two sort before and after all of them. */
const [EARLIEST, LATEST] = ['-infinity', 'infinity'];
const LEAST_UUID = '00000000-0000-0000-0000-000000000000';

// Each of these is spelled as its index has it.
const ACKNOWLEDGEMENT = `CASE WHEN ack_version = version THEN ack_outcome ELSE 'none' END`;
const exactly = (text: string): string => `((${text}) COLLATE "C")`;
const lower = (text: string): string => exactly(`lower((${text}) COLLATE "und-x-icu")`);

export const CUSTOMER_FILTERS = {
  customerExternalId: { field: `details #>> '{customer,externalId}'`, as: exactly },
  customerEmail: { field: `details #>> '{customer,email}'`, as: lower },
} as const;

/** The filters that name an order or a customer, the most telling first. They are `$4` to `$7`. */
const NAMING = [
  { name: 'externalId', field: 'external_id', as: exactly },
  { name: 'poNumber', field: `details ->> 'poNumber'`, as: exactly },
  { name: 'customerExternalId', ...CUSTOMER_FILTERS.customerExternalId },
  { name: 'customerEmail', ...CUSTOMER_FILTERS.customerEmail },
] as const;

/**
 * Orders of one status and outcome, with or without `placedAt`: a stretch of the index `orders_newest`.
 * A page is the newest of all the groups that fit, so that a rare group is as quick as a common one.
 */
const GROUPS = `jsonb_to_recordset($2) AS wanted (
  status text, outcome text, "hasPlacedAt" boolean, "from" timestamptz, "before" timestamptz,
  "beforeId" uuid, "placedFrom" text, "placedTo" text)`;

// A condition on `status` itself would let the planner walk `orders_listing`, which 0.1.0 lists by.
const IN_GROUP = `
  (cancelled_at IS NULL) = (wanted.status = 'received') AND ${ACKNOWLEDGEMENT} = outcome AND (details ? 'placedAt') = "hasPlacedAt"
  AND created_at >= "from" AND (created_at, id) < ("before", "beforeId")
  AND ${exactly(`coalesce(${PLACED_AT}, '')`)} >= "placedFrom"
  AND ${exactly(`coalesce(${PLACED_AT}, '')`)} < "placedTo"`;

const NEWEST_FIRST = 'ORDER BY created_at DESC, id DESC LIMIT $3';

const BY_GROUP = `
  SELECT id, bytes FROM ${GROUPS}, LATERAL (
    SELECT id, bytes, created_at FROM orders
    WHERE tenant_id = $1 AND version > 0 AND ${IN_GROUP} ${NEWEST_FIRST}
  ) newest ${NEWEST_FIRST}`;

const HAS_NAMES = NAMING.map(
  ({ field, as }, at) => `($${at + 4}::text IS NULL OR ${as(field)} = ${as(`$${at + 4}`)})`,
).join(' AND ');

/** For each naming filter, a walk down its own index from the time `$8` and the id `$9`. */
const BY_NAME = NAMING.map(
  ({ name, field, as }, at) => `
    SELECT id, bytes FROM orders
    WHERE tenant_id = $1 AND ${field} IS NOT NULL
      AND ${as(field)} BETWEEN ${as(`$${at + 4}::text`)} AND ${as(`$${at + 4}::text`)}
      AND (created_at, id) < ($8, $9) AND ${HAS_NAMES}
      AND (SELECT true FROM ${GROUPS} WHERE ${IN_GROUP} LIMIT 1)
    ORDER BY ${as(field)} DESC ${name === 'externalId' ? '' : ', created_at DESC, id DESC'} LIMIT $3`,
);

/** SQL that counts, over all tenants, the orders whose current version, or whose cancellation, the ERP has rejected. */
export const COUNT_REJECTED: string = `
  SELECT sum((SELECT count(*) FROM orders WHERE tenant_id = tenants.id AND version > 0
              AND (cancelled_at IS NULL) = ANY ('{true}') AND ${ACKNOWLEDGEMENT} = 'rejected')
           + (SELECT count(*) FROM orders WHERE tenant_id = tenants.id AND cancel_ack_outcome = 'rejected')) AS value
  FROM tenants`;

/** A stretch of creation times. `before` and `beforeId` together are its exclusive end. */
interface Span {
  from: string;
  before: string;
  beforeId: string;
}

/** Which orders are on a page. Its cursor is the id of its last one. */
export async function listOrders(
  transaction: Transaction,
  tenantId: string,
  query: OrderQuery,
): Promise<{ page: Listed[]; nextCursor: string | null }> {
  const { limit = DEFAULT_LIMIT } = query;
  const span = await spanOf(transaction, tenantId, query);
  const groups = await groupsOf(transaction, tenantId, query, span);
  const values = [tenantId, JSON.stringify(groups), limit + 1];
  const names = NAMING.map(({ name }) => query[name] ?? null);
  const byName = BY_NAME[names.findIndex((name) => name !== null)];
  const rows = await (byName
    ? transaction.query<Listed>(byName, [...values, ...names, span.before, span.beforeId])
    : transaction.query<Listed>(BY_GROUP, values));
  const page = cutPage(rows, limit);
  return { page, nextCursor: rows.length > page.length ? (page.at(-1)?.id ?? null) : null };
}

async function spanOf(
  transaction: Transaction,
  tenantId: string,
  query: OrderQuery,
): Promise<Span> {
  const { cursor, createdFrom, createdTo } = query;
  const span = { from: EARLIEST, before: LATEST, beforeId: LEAST_UUID };
  if (!cursor) return narrow(span, createdFrom, createdTo);
  if (!UUID.test(cursor)) throw cursorInvalid();
  const [last] = await transaction.query<{ created_at: Date }>(
    'SELECT created_at FROM orders WHERE tenant_id = $1 AND id = $2',
    [tenantId, cursor],
  );
  if (!last) throw cursorInvalid();
  return narrow(
    { ...span, before: last.created_at.toISOString(), beforeId: cursor },
    createdFrom,
    createdTo,
  );
}

async function groupsOf(
  transaction: Transaction,
  tenantId: string,
  query: OrderQuery,
  span: Span,
): Promise<object[]> {
  const { status, acknowledgement, placedFrom = EARLIEST, placedTo = LATEST } = query;
  const [from, before] =
    query.placedFrom || query.placedTo
      ? await creationTimesOf(transaction, tenantId, placedFrom, placedTo)
      : [];
  const kinds = [
    { hasPlacedAt: false, ...narrow(span, placedFrom, placedTo), placedFrom: '', placedTo: LATEST },
    { hasPlacedAt: true, ...narrow(span, from, before), placedFrom, placedTo },
  ];
  return (status ? [status] : STATUSES).flatMap((eachStatus) =>
    (acknowledgement ? [acknowledgement] : ACKNOWLEDGEMENTS).flatMap((outcome) =>
      kinds.map((kind) => ({ status: eachStatus, outcome, ...kind })),
    ),
  );
}

function narrow(span: Span, from: string = EARLIEST, before: string = LATEST): Span {
  const end = before <= span.before && { before, beforeId: LEAST_UUID };
  return { ...span, ...end, from: from > span.from ? from : span.from };
}
