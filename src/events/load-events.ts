import type { Order, OrderEvent } from '../api/types.js';
import type { Transaction } from '../core/postgres/transaction.js';
import { loadOrders } from '../orders/read-orders.js';
import type { EventRow } from './event.entity.js';

export type EventHead = Pick<EventRow, 'id' | 'type' | 'orderId'>;

/** Each event with its order as it was then. Cancelling is all that ever happens to an order. */
export async function loadEvents(
  transaction: Transaction,
  tenantId: string,
  heads: EventHead[],
): Promise<OrderEvent[]> {
  const orders = await loadOrders(
    transaction,
    tenantId,
    heads.map((head) => head.orderId),
  );
  if (orders.length !== heads.length) throw new Error("An event's order has been deleted");
  return heads.map(({ id, type }, at) => {
    const now = orders[at] as Order;
    const order: Order =
      type === 'order.created'
        ? { ...now, status: 'received', cancelledAt: undefined, cancelReason: undefined }
        : now;
    return { id, type, occurredAt: order.cancelledAt ?? order.createdAt, order };
  });
}
