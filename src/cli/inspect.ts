import { In } from 'typeorm';
import type { Order, Receipt } from '../client/types.js';
import type { Transaction } from '../database/transaction.js';
import { Delivery } from '../deliveries/delivery.entity.js';
import { EventRow } from '../events/event.entity.js';
import { loadEvents } from '../events/load-events.js';
import { lookUp, type KeyState } from '../idempotency/look-up.js';
import { CANCEL_ORDER } from '../orders/cancel-order.js';
import { CREATE_ORDER } from '../orders/create-order.js';
import {
  findOrderByExternalId,
  findOrdersByKey,
  loadOrders,
  orderIdOf,
} from '../orders/read-orders.js';
import { withTenant } from './connect.js';
import { summarise } from './deliveries.js';
import { describe, report, type Format } from './output.js';

interface Question {
  key?: string;
  externalId?: string;
  order?: string;
}

type KeyReport = KeyState & { operation: string; key: string };

interface History {
  events: object[];
  deliveries: object[];
}

/** Did it go through, and what happened since? It shows no personal data, so it can go in a ticket. */
export async function run(name: string, options: Format & Question): Promise<void> {
  if ([options.key, options.externalId, options.order].filter(Boolean).length !== 1) {
    throw new Error('inspect takes exactly one of --key, --external-id and --order');
  }
  const { keys, orders } = await withTenant(name, async (transaction, { id: tenantId }) => {
    const asked = options.key ? await lookUpKeys(transaction, tenantId, options.key) : [];
    const found = await loadOrders(
      transaction,
      tenantId,
      await findIds(transaction, tenantId, options, asked),
    );
    const made =
      !options.key && found[0]
        ? await lookUpKeys(transaction, tenantId, found[0].idempotencyKey)
        : [];
    return {
      keys: [...asked, ...made.filter(({ operation }) => operation === CREATE_ORDER.name)],
      orders: await Promise.all(found.map((order) => historyOf(transaction, tenantId, order))),
    };
  });

  const verdict =
    orders.length > 0
      ? 'It went through.'
      : keys.length > 0
        ? 'An attempt is running; its outcome is not known yet.'
        : 'No such order. A request may still be on its way, so send it again under the same key.';
  const sections = orders.flatMap(({ events, deliveries, ...order }) => [
    describe(order),
    `Events\n${describe(events)}`,
    `Deliveries\n${describe(deliveries)}`,
  ]);
  if (keys.length > 0) {
    const rows = keys.map((key) => Object.entries(key).filter(([field]) => field !== 'response'));
    sections.push(`Keys\n${describe(rows.map((row) => Object.fromEntries(row)))}`);
  }
  report(options, { found: orders.length > 0, orders, keys }, [verdict, ...sections].join('\n\n'));
}

async function lookUpKeys(
  transaction: Transaction,
  tenantId: string,
  key: string,
): Promise<KeyReport[]> {
  const reports = [CREATE_ORDER, CANCEL_ORDER].map(async (operation) => {
    return {
      operation: operation.name,
      key,
      ...(await lookUp(transaction, { tenantId, operation, key })),
    };
  });
  return (await Promise.all(reports)).filter(({ state }) => state !== 'absent');
}

async function findIds(
  transaction: Transaction,
  tenantId: string,
  { key = '', externalId, order }: Question,
  keys: KeyReport[],
): Promise<string[]> {
  if (order) return [orderIdOf(order)];
  if (externalId) {
    const found = await findOrderByExternalId(
      transaction,
      tenantId,
      externalId.trim().normalize('NFC'),
    );
    return found ? [found.id] : [];
  }
  // A key leads to the orders that it made, and to one that it found or cancelled.
  const made = await findOrdersByKey(transaction, tenantId, key);
  const answered = keys.flatMap((each) => ('response' in each ? [each.response as Receipt] : []));
  return [...new Set([...made, ...answered].map(({ id }) => id))];
}

async function historyOf(
  transaction: Transaction,
  tenantId: string,
  order: Order,
): Promise<History> {
  const { manager } = transaction;
  const heads = await manager.find(EventRow, {
    where: { tenantId, orderId: order.id },
    order: { type: 'DESC' },
  });
  const events = await loadEvents(transaction, tenantId, heads);
  const where = { tenantId, id: In(heads.map((head) => head.id)) };
  const deliveries = await manager.find(Delivery, { where, order: { type: 'DESC' } });
  const {
    id,
    externalId,
    status,
    currency,
    total,
    idempotencyKey,
    createdAt,
    cancelledAt,
    redactedAt,
  } = order;
  return {
    ...{
      id,
      externalId,
      status,
      currency,
      total,
      idempotencyKey,
      createdAt,
      cancelledAt,
      redactedAt,
    },
    events: events.map((event) => ({
      id: event.id,
      type: event.type,
      occurredAt: event.occurredAt,
    })),
    deliveries: deliveries.map(summarise),
  };
}
