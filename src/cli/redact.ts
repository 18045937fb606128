import { orderIdOf } from '../orders/read-orders.js';
import { redactOrder } from '../orders/redact-order.js';
import { withTenant } from './connect.js';
import { report, type Format } from './output.js';

export async function run(name: string, options: Format & { order: string }): Promise<void> {
  const id = orderIdOf(options.order);
  await withTenant(name, (transaction, tenant) => redactOrder(transaction, tenant.id, id));
  report(options, { redacted: id }, `Erased the personal data of order ${id}`);
}
