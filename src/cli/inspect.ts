import { confirmed } from '../core/postgres/standby.js';
import { investigate, type Findings, type Question } from './investigate.js';
import { withTenant } from './connect.js';
import { describe, report, type Format } from './output.js';

export async function run(name: string, options: Format & Question): Promise<void> {
  if ([options.key, options.externalId, options.order].filter(Boolean).length !== 1) {
    throw new Error('inspect takes exactly one of --key, --external-id and --order');
  }
  const findings = await withTenant(name, (t, tenant) =>
    confirmed(
      t,
      () => investigate(t, tenant.id, options),
      ({ found }) => found,
    ),
  );
  const keys = findings.keys.map(({ response: _, ...rest }) => rest);
  const sections = findings.orders.flatMap(({ events, deliveries, ...order }) => [
    describe(order),
    `Events\n${describe(events)}`,
    `Deliveries\n${describe(deliveries)}`,
  ]);
  report(
    options,
    findings,
    [verdictOn(findings), ...sections, `Keys\n${describe(keys)}`].join('\n\n'),
  );
}

function verdictOn({ orders: [order], keys }: Findings): string {
  if (order) return `It went through${order.status === 'cancelled' ? ', and was cancelled' : ''}.`;
  if (keys.length > 0) return 'An attempt is running; its outcome is not known yet.';
  return 'No such order. A request may still be on its way, so send it again under the same key.';
}
