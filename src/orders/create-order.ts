import DataLoader from 'dataloader';
import type { PricedOrder } from '../client/types.js';
import type { Transaction } from '../database/transaction.js';
import type { Attempt, Operation, Result } from '../idempotency/operation.js';
import { Problem } from '../problems/problem.js';
import { insertOrders, type Insertion } from './insert-orders.js';
import { OrderInput } from './order.input.js';
import { priceOrder } from './pricing.js';
import { findOrdersByKey } from './read-orders.js';
import { receiptResult } from './receipt.js';

export const CREATE_ORDER: Operation<OrderInput, PricedOrder> = {
  name: 'create_order',
  permission: 'orders:create',
  input: OrderInput,
  problems: ['TOTAL_MISMATCH', 'EXTERNAL_ID_CONFLICT', 'ORDER_CANCELLED'],
  logIdAs: 'orderId',
  sharesTransaction: true,

  prepare({ expectedTotal, ...content }) {
    return { content, command: priceOrder(content, expectedTotal), subject: content.externalId };
  },

  async recall(transaction, tenantId, key) {
    const [newest] = await findOrdersByKey(transaction, tenantId, key);
    return newest && receiptResult(201, newest);
  },
};

/** Runs under a free key. An order that exists already makes this a late retry, or a conflict. */
export async function createOrder(
  transaction: Transaction,
  attempt: Attempt<PricedOrder>,
): Promise<Result> {
  const insertion = await inserterOf(transaction).load(attempt);
  if ('created' in insertion) return receiptResult(201, insertion.created);

  const order = insertion.earlier;
  const members = { orderId: order.id };
  if (order.fingerprint !== attempt.fingerprint) {
    const detail = 'An order with this externalId exists, with other content.';
    throw new Problem('EXTERNAL_ID_CONFLICT', detail, members);
  }
  if (order.status === 'cancelled' && order.idempotencyKey !== attempt.key) {
    const detail =
      'The order with this externalId is cancelled. A new order needs a new externalId.';
    throw new Problem('ORDER_CANCELLED', detail, members);
  }
  return receiptResult(200, order);
}

type Inserter = DataLoader<Attempt<PricedOrder>, Insertion>;

const inserters = new WeakMap<Transaction, Inserter>();

/** Gathers the handlers that share a transaction into one statement. */
function inserterOf(transaction: Transaction): Inserter {
  const inserter: Inserter =
    inserters.get(transaction) ??
    new DataLoader((attempts) => insertOrders(transaction, attempts), { cache: false });
  inserters.set(transaction, inserter);
  return inserter;
}
