import { randomUUID } from 'node:crypto';
import type { Attempt, Intent } from '../core/operation.js';
import type { SetOperation } from '../operations/operation.js';
import { withOrders } from './lock-orders.js';
import type { CancelInput } from './order.input.js';
import { orderIdOf } from './read-orders.js';
import { receiptResult } from './receipt.js';

export interface Cancellation extends CancelInput {
  id: string;
}

const CANCEL = `
  WITH cancelled AS (
    UPDATE orders SET status = 'cancelled', cancel_reason = sent.reason,
                      cancelled_at = date_trunc('milliseconds', statement_timestamp())
    FROM jsonb_to_recordset($2) AS sent (address tid, reason text, "eventId" uuid)
    WHERE orders.ctid = sent.address RETURNING id, "eventId"
  )
  INSERT INTO events (tenant_id, order_id, type, id)
  SELECT $1, id, 'order.cancelled', "eventId" FROM cancelled`;

export const CANCEL_ORDER: SetOperation<Cancellation> = {
  name: 'cancel_order',
  permission: 'orders:cancel',
  problems: ['NOT_FOUND'],

  async handle(transaction, attempts) {
    const changes: object[] = [];
    const verdicts = await withOrders(transaction, attempts, (order, { command: { reason } }) => {
      // Cancelling a cancelled order changes nothing: the first time and reason stand.
      if (order.status !== 'cancelled') {
        changes.push({ address: order.ctid, reason, eventId: randomUUID() });
      }
      return receiptResult(200, { ...order, status: 'cancelled' });
    });
    const { tenantId } = attempts[0] as Attempt;
    if (changes.length > 0) transaction.write(CANCEL, [tenantId, JSON.stringify(changes)]);
    return verdicts;
  },
};

export function intentToCancel(id: string, { reason }: CancelInput): Intent<Cancellation> {
  const command = { id: orderIdOf(id), reason };
  return { content: command, command, subject: command.id };
}
