import { randomUUID } from 'node:crypto';
import type { Transaction } from '../database/transaction.js';
import type { Attempt, Operation, Result } from '../idempotency/operation.js';
import { CancelInput } from './order.input.js';
import { orderIdOf } from './read-orders.js';
import { orderNotFound, RECEIPT_COLUMNS, receiptResult, type ReceiptRow } from './receipt.js';

export interface Cancellation extends CancelInput {
  id: string;
}

export const CANCEL_ORDER: Operation<CancelInput, Cancellation> = {
  name: 'cancel_order',
  permission: 'orders:cancel',
  input: CancelInput,
  problems: ['NOT_FOUND'],
  logIdAs: 'orderId',

  prepare({ reason }, params) {
    const command = { id: orderIdOf(params['id']), reason };
    return { content: command, command, subject: command.id };
  },
};

/** Cancelling a cancelled order changes nothing: the first time and reason stand. */
export async function cancelOrder(
  transaction: Transaction,
  { tenantId, command: { id, reason } }: Attempt<Cancellation>,
): Promise<Result> {
  const [, [order]] = await Promise.all([
    transaction.query(
      `WITH cancelled AS (
         UPDATE orders SET status = 'cancelled', cancel_reason = $3,
                           cancelled_at = date_trunc('milliseconds', statement_timestamp())
         WHERE tenant_id = $1 AND id = $2 AND cancelled_at IS NULL RETURNING id
       )
       INSERT INTO events (tenant_id, order_id, type, id)
       SELECT $1, id, 'order.cancelled', $4 FROM cancelled`,
      [tenantId, id, reason ?? null, randomUUID()],
    ),
    transaction.query<ReceiptRow>(
      `SELECT ${RECEIPT_COLUMNS} FROM orders WHERE tenant_id = $1 AND id = $2`,
      [tenantId, id],
    ),
  ]);
  if (!order) throw orderNotFound();
  return receiptResult(200, order);
}
