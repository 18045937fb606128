import { In } from 'typeorm';
import type { Transaction } from '../database/transaction.js';
import { EventRow } from '../events/event.entity.js';
import { Delivery, DeliveryAttempt } from './delivery.entity.js';
import { Erp } from './erp.entity.js';

/** An order's events as they happened, and the deliveries of those that have one. */
export async function deliveriesOf(
  { manager }: Transaction,
  tenantId: string,
  orderId: string,
): Promise<{ events: EventRow[]; deliveries: Delivery[] }> {
  const events = await manager.find(EventRow, {
    where: { tenantId, orderId },
    order: { serial: 'ASC' },
  });
  const found = await manager.findBy(Delivery, { tenantId, id: In(events.map(({ id }) => id)) });
  return { events, deliveries: events.flatMap(({ id }) => found.filter((each) => each.id === id)) };
}

/** An ERP's answer may quote the order. The empty text also keeps out that of a call under way. */
export async function eraseAnswers(
  transaction: Transaction,
  tenantId: string,
  orderId: string,
): Promise<void> {
  const { deliveries } = await deliveriesOf(transaction, tenantId, orderId);
  const deliveryId = In(deliveries.map(({ id }) => id));
  await transaction.manager.update(DeliveryAttempt, { tenantId, deliveryId }, { answer: '' });
}

/** How many of an order's events the ERP is yet to take, those with no delivery so far included. */
export async function countUndelivered(
  transaction: Transaction,
  tenantId: string,
  orderId: string,
): Promise<number> {
  const { events, deliveries } = await deliveriesOf(transaction, tenantId, orderId);
  const erp = await transaction.manager.findOneBy(Erp, { tenantId });
  return events.filter(({ id, type, position }) => {
    const state = deliveries.find((each) => each.id === id)?.state;
    if (state) return state !== 'completed' && state !== 'dismissed';
    return (
      erp && type !== 'order.acknowledged' && Number(position ?? Infinity) > Number(erp.position)
    );
  }).length;
}
