import { In } from 'typeorm';
import type { Transaction } from '../database/transaction.js';
import { countUndelivered, eraseAnswers } from '../deliveries/of-order.js';
import { parseInput } from '../input/parse-input.js';
import { findOrdersOfCustomer } from '../personal-data/find-customer.js';
import { OrderQuery } from '../orders/order-query.js';
import { OrderRow } from '../orders/order.entity.js';
import { orderIdOf } from '../orders/read-orders.js';
import { redactOrder } from '../personal-data/redact-orders.js';
import { withTenantInSteps } from './connect.js';
import { report, type Format } from './output.js';

interface Options extends Format {
  order?: string[];
  customerEmail?: string;
  customerExternalId?: string;
  dryRun?: boolean;
}

export async function run(name: string, options: Options): Promise<void> {
  const { order, customerEmail, customerExternalId, dryRun = false } = options;
  if (
    [order, customerEmail, customerExternalId].filter((each) => each !== undefined).length !== 1
  ) {
    throw new Error(
      'redact takes exactly one of --order, --customer-email and --customer-external-id',
    );
  }
  const result = await withTenantInSteps(name, async (database, { id: tenantId }) => {
    const orders = await database.autocommit((t) => find(t, tenantId, options));
    let undelivered = 0;
    // One at a time, so that a customer with many orders holds none of them for long.
    for (const id of orders) {
      await database.transaction(async (transaction) => {
        if (!dryRun) await erase(transaction, tenantId, id);
        if ((await countUndelivered(transaction, tenantId, id)) > 0) undelivered++;
      });
    }
    return { redacted: orders.length, orders, undelivered, dryRun };
  });

  const { redacted, undelivered } = result;
  const lines = [
    `Orders whose personal data ${dryRun ? 'would be' : 'has been'} erased: ${redacted}`,
  ];
  if (undelivered > 0)
    lines.push(
      `Of those, ${undelivered} have not been delivered in full. The ERP gets them without that data.`,
    );
  report(options, result, lines.join('\n'));
}

/** It throws for an id that is no order's, before anything is erased. */
async function find(
  transaction: Transaction,
  tenantId: string,
  options: Options,
): Promise<string[]> {
  if (options.order) {
    const ids = [...new Set(options.order.map(orderIdOf))];
    const found = await transaction.manager.find(OrderRow, {
      select: { id: true },
      where: { tenantId, id: In(ids) },
    });
    const unknown = ids.find((id) => !found.some((order) => order.id === id));
    if (unknown) throw new Error(`There is no order with the id ${unknown}`);
    return ids;
  }
  const name = options.customerEmail === undefined ? 'customerExternalId' : 'customerEmail';
  const value = parseInput(OrderQuery, { [name]: options[name] })[name] as string;
  return findOrdersOfCustomer(transaction, tenantId, name, value);
}

async function erase(transaction: Transaction, tenantId: string, id: string): Promise<void> {
  await redactOrder(transaction, tenantId, id);
  await eraseAnswers(transaction, tenantId, id);
}
