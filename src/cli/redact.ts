import { countUndelivered, eraseAnswers } from '../deliveries/of-order.js';
import { orderIdOf } from '../orders/read-orders.js';
import { redactOrder } from '../orders/redact-order.js';
import { withTenant } from './connect.js';
import { report, type Format } from './output.js';

export async function run(name: string, options: Format & { order: string }): Promise<void> {
  const id = orderIdOf(options.order);
  const undelivered = await withTenant(name, async (transaction, tenant) => {
    await redactOrder(transaction, tenant.id, id);
    await eraseAnswers(transaction, tenant.id, id);
    return countUndelivered(transaction, tenant.id, id);
  });
  const warning = '\nIt has not been delivered in full yet. The ERP will get it without that data.';
  report(
    options,
    { redacted: id, undelivered },
    `Erased the personal data of order ${id}${undelivered ? warning : ''}`,
  );
}
