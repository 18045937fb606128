import { In } from 'typeorm';
import type { OperationState, Order } from '../api/types.js';
import type { Transaction } from '../core/postgres/transaction.js';
import { Delivery, summarise } from '../deliveries/delivery.entity.js';
import { EventRow } from '../events/event.entity.js';
import type { ServiceOperation } from '../operations/operation.js';
import { lookUp } from '../core/look-up.js';
import { CANCEL_ORDER } from '../orders/cancel-order.js';
import { CREATE_ORDER } from '../orders/create-order.js';
import {
  findOrderByExternalId,
  findOrdersByKey,
  loadOrders,
  orderIdOf,
} from '../orders/read-orders.js';

/** One of the three. */
export interface Question {
  key?: string;
  externalId?: string;
  order?: string;
}

/** No personal data, so that it can go into a ticket. */
export interface Findings {
  found: boolean;
  orders: (Partial<Order> & { events: object[]; deliveries: object[] })[];
  keys: (OperationState & { operation: string; key: string })[];
}

/** Did an order go through, and what has happened to it since? */
export async function investigate(
  transaction: Transaction,
  tenantId: string,
  question: Question,
): Promise<Findings> {
  const keys: Findings['keys'] = [];
  const addKey = async (operation: ServiceOperation, key: string): Promise<void> => {
    const state = (await lookUp(transaction, { tenantId, operation, key })) as OperationState;
    if (state.state !== 'absent') keys.push({ operation: operation.name, key, ...state });
  };

  const { key, externalId } = question;
  const leads: ({ id: string } | undefined)[] = [];
  if (key) {
    // A key leads to the orders that it made, and to one that it found or cancelled.
    for (const operation of [CREATE_ORDER, CANCEL_ORDER]) await addKey(operation, key);
    leads.push(
      ...(await findOrdersByKey(transaction, tenantId, key)),
      ...keys.map((k) => k.response),
    );
  } else if (externalId) {
    leads.push(
      await findOrderByExternalId(transaction, tenantId, externalId.trim().normalize('NFC')),
    );
  } else {
    leads.push({ id: orderIdOf(question.order) });
  }

  const ids = new Set(leads.flatMap((lead) => lead?.id ?? []));
  const orders: Findings['orders'] = [];
  for (const order of await loadOrders(transaction, tenantId, [...ids])) {
    if (!key) await addKey(CREATE_ORDER, order.idempotencyKey);
    orders.push(await historyOf(transaction, tenantId, order));
  }
  return { found: orders.length > 0, orders, keys };
}

async function historyOf(
  { manager }: Transaction,
  tenantId: string,
  order: Order,
): Promise<Findings['orders'][number]> {
  const { id, externalId, status, currency, total, idempotencyKey } = order;
  const createdFirst = { order: { type: 'DESC' } } as const;
  const events = await manager.find(EventRow, {
    where: { tenantId, orderId: id },
    ...createdFirst,
  });
  const where = { tenantId, id: In(events.map((event) => event.id)) };
  return {
    id,
    externalId,
    status,
    currency,
    total,
    idempotencyKey,
    redactedAt: order.redactedAt,
    events: events.map(({ id, type }) => {
      return {
        id,
        type,
        occurredAt: type === 'order.created' ? order.createdAt : order.cancelledAt,
      };
    }),
    deliveries: (await manager.find(Delivery, { where, ...createdFirst })).map(summarise),
  };
}
