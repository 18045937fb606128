import type { OrderStatus } from '../api/types.js';
import type { Transaction } from '../core/postgres/transaction.js';
import { Field } from '../input/field.js';
import { instantInQuery } from '../input/instant.js';
import { identifier, oneOf } from '../input/text.js';
import { byExternalId } from './lookups.js';
import { cursorInvalid, cutPage, DEFAULT_LIMIT, PageQuery, type Sized } from './page.js';
import { UUID } from './read-orders.js';

const STATUSES: OrderStatus[] = ['received', 'cancelled'];
const LEAST_UUID = '00000000-0000-0000-0000-000000000000';

export class OrderQuery extends PageQuery {
  // A blank one is refused: as no filter, it would pass off the newest order as the one asked for.
  @Field({ ...identifier(128), keepsBlank: true }) externalId?: string;
  @Field(oneOf(STATUSES)) status?: OrderStatus;
  @Field(instantInQuery, { description: 'Inclusive.' }) createdFrom?: string;
  @Field(instantInQuery, { description: 'Exclusive.' }) createdTo?: string;
}

// Both take: tenant, statuses, from, and the time and id to stay below.
const IN_RANGE = `tenant_id = $1 AND created_at >= $3 AND (created_at, id) < ($4, $5)`;

const BY_EXTERNAL_ID = `
  SELECT id, bytes FROM (SELECT * ${byExternalId('$6')}) found
  WHERE ${IN_RANGE} AND status = ANY ($2)`;

// One walk down the index for each status, so that a rare status is as quick as none.
const NEWEST_FIRST = `
  SELECT id, bytes FROM unnest($2::text[]) AS wanted (status), LATERAL (
    SELECT id, bytes, created_at FROM orders WHERE ${IN_RANGE} AND status = wanted.status
    ORDER BY created_at DESC, id DESC LIMIT $6
  ) newest ORDER BY created_at DESC, id DESC LIMIT $6`;

/** Which orders are on a page. Its cursor is the id of its last one. */
export async function listOrders(
  transaction: Transaction,
  tenantId: string,
  query: OrderQuery,
): Promise<{ page: (Sized & { id: string })[]; nextCursor: string | null }> {
  const { externalId, status, createdFrom = '-infinity', limit = DEFAULT_LIMIT } = query;
  const rows = await transaction.query<{ id: string; bytes: number }>(
    externalId ? BY_EXTERNAL_ID : NEWEST_FIRST,
    [
      tenantId,
      status ? [status] : STATUSES,
      createdFrom,
      ...(await upperBound(transaction, tenantId, query)),
      externalId ?? limit + 1,
    ],
  );
  const page = cutPage(rows, limit);
  return { page, nextCursor: rows.length > page.length ? (page.at(-1)?.id ?? null) : null };
}

/** The nearer of the cursor and `createdTo`. */
async function upperBound(
  transaction: Transaction,
  tenantId: string,
  { cursor, createdTo }: OrderQuery,
): Promise<[time: string, id: string]> {
  if (!cursor) return [createdTo ?? 'infinity', LEAST_UUID];
  if (!UUID.test(cursor)) throw cursorInvalid();
  const [last] = await transaction.query<{ created_at: Date }>(
    'SELECT created_at FROM orders WHERE tenant_id = $1 AND id = $2',
    [tenantId, cursor],
  );
  if (!last) throw cursorInvalid();
  const time = last.created_at.toISOString();
  return createdTo && createdTo <= time ? [createdTo, LEAST_UUID] : [time, cursor];
}
