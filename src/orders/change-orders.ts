// What cancelling, amending and acknowledging have in common: lock, judge, write, and announce.
import { randomUUID } from 'node:crypto';
import type { OrderEvent } from '../api/types.js';
import type { Transaction } from '../database/transaction.js';
import type { Result } from '../nest/extension.js';
import { Problem } from '../problems/problem.js';
import type { Attempt, Operation, Refusal } from '../sets/operation.js';
import type { OrderRow } from './order.entity.js';
import { orderNotFound, RECEIPT_COLUMNS, receiptResult, type ReceiptRow } from './receipt.js';

export interface LockedOrder
  extends ReceiptRow, Pick<OrderRow, 'ackVersion' | 'ackOutcome' | 'cancelAckOutcome'> {
  redacted: boolean;
  /** Of the current version. */
  fingerprint: string;
  /** Set if its history holds this very change. */
  doneBefore?: DoneBefore;
}

interface DoneBefore {
  place: number;
  key?: string | null;
  replaced?: boolean;
}

/** As much of an attempt as a change needs. */
type Request<Command> = Pick<Attempt<Command>, 'tenantId' | 'key' | 'command' | 'fingerprint'>;

/** A refusal, or what to write and how that shows in the receipt. `{}` changes nothing. */
export type Judgement = Problem | { write?: object; receipt?: Partial<ReceiptRow> };

export interface Change<Command> {
  /** From `changeStatement`. */
  statement: string;
  /** SQL that tells which commands of `$2`, given as JSON with their `place`, were done before. */
  doneBefore?: { statement: string; ask: (attempt: Request<Command>) => object };
  judge: (order: LockedOrder, attempt: Request<Command>) => Judgement;
}

/** SQL for the fingerprint of the current version of a row of `orders`. */
export const CURRENT_FINGERPRINT: string = 'coalesce(amended_fingerprint, orders.fingerprint)';

const LOCK_ORDERS = `
  SELECT locked.*, CASE WHEN locked.id IS NULL THEN
      (SELECT true FROM orders WHERE tenant_id = $1 AND id = wanted.id) END AS held
  FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted (id, place) LEFT JOIN LATERAL (
    SELECT ctid AS address, ${RECEIPT_COLUMNS}, redacted_at IS NOT NULL AS redacted,
           ack_version AS "ackVersion", ack_outcome AS "ackOutcome",
           cancel_ack_outcome AS "cancelAckOutcome",
           encode(${CURRENT_FINGERPRINT}, 'hex') AS fingerprint
    FROM orders WHERE tenant_id = $1 AND id = wanted.id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
  ) locked ON true ORDER BY place`;

/**
 * SQL that changes locked orders and writes an event for each. `sent` has a row per order, with its
 * `id`, its `address`, `now`, and the `columns` that `judge` gave. `also` are more writes.
 */
export function changeStatement(
  type: OrderEvent['type'],
  { columns, set, also = [] }: { columns: string; set: string; also?: string[] },
): string {
  return `
    WITH sent AS MATERIALIZED (
      SELECT *, date_trunc('milliseconds', statement_timestamp()) AS now
      FROM jsonb_to_recordset($2) AS sent (id uuid, address tid, "eventId" uuid, ${columns})
    ), ${also.map((each, at) => `also_${at} AS (${each}),`).join('')} changed AS (
      UPDATE orders SET ${set} FROM sent WHERE orders.ctid = sent.address
      RETURNING orders.id, "eventId", orders.version, ack_version, ack_outcome, cancel_ack_outcome, status, now
    )
    INSERT INTO events (tenant_id, order_id, type, id, version, ack_version, ack_outcome, cancel_ack_outcome, cancelled, occurred_at)
    SELECT $1, id, '${type}', "eventId", version, ack_version, ack_outcome, cancel_ack_outcome, status = 'cancelled', now
    FROM changed`;
}

/** With no `id`, the order is unknown, or `held` by another transaction. */
type Row = LockedOrder & { address: string; held: boolean | null };

/** The `read` and the `handle` of an operation that makes this change. */
export function changing<Command extends { id: string }>(
  change: Change<Command>,
): Pick<Operation<Command, Row[]>, 'read' | 'handle'> {
  return {
    read: (transaction, attempts) => lockOrders(transaction, attempts, change),
    handle: (transaction, attempts, rows) => changeOrders(transaction, attempts, rows, change),
  };
}

/**
 * All that changes an order locks its row, whatever the operation. A row that another
 * transaction holds is waited for in memory: waiting here would hold a connection, and the whole set.
 */
export async function lockOrders<Command extends { id: string }>(
  transaction: Transaction,
  attempts: Request<Command>[],
  { doneBefore }: Change<Command>,
): Promise<Row[]> {
  const { tenantId } = attempts[0] as Request<Command>;
  const asked = doneBefore && attempts.map((each, place) => ({ place, ...doneBefore.ask(each) }));
  // The history is a statement of its own, so that it sees what the row's last holder wrote.
  const [rows, done = []] = await Promise.all([
    transaction.query<Row>(LOCK_ORDERS, [tenantId, attempts.map(({ command }) => command.id)]),
    doneBefore &&
      transaction.query<DoneBefore>(doneBefore.statement, [tenantId, JSON.stringify(asked)]),
  ]);
  for (const each of done) (rows[each.place] as Row).doneBefore = each;
  return rows;
}

export function changeOrders<Command>(
  transaction: Transaction,
  attempts: Request<Command>[],
  rows: Row[],
  { statement, judge }: Change<Command>,
): (Result | Refusal)[] {
  const writes: object[] = [];
  const results = rows.map((order, at): Result | Refusal => {
    const { id, address, held } = order;
    if (!id) return held ? 'subject in use' : orderNotFound();
    const judgement = judge(order, attempts[at] as Request<Command>);
    if (judgement instanceof Problem) return judgement;
    if (judgement.write) writes.push({ id, address, eventId: randomUUID(), ...judgement.write });
    return receiptResult(200, { ...order, ...judgement.receipt });
  });
  const { tenantId } = attempts[0] as Request<Command>;
  if (writes.length > 0) transaction.write(statement, [tenantId, JSON.stringify(writes)]);
  return results;
}

export function versionConflict({ version }: LockedOrder): Problem {
  return new Problem('VERSION_CONFLICT', `The order is at version ${version}.`, { version });
}
