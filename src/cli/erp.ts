import { Delivery, STATES } from '../deliveries/delivery.entity.js';
import { countBacklog, removeErp, setErp } from '../deliveries/erp-store.js';
import { Erp } from '../deliveries/erp.entity.js';
import { withTenant, withTenantInSteps } from './connect.js';
import { report, type Format } from './output.js';
import { httpUrl } from './url.js';

export async function set(
  name: string,
  options: Format & { url: string; fromStart?: boolean },
): Promise<void> {
  const url = httpUrl(options.url);
  const result = await withTenantInSteps(name, async (database, tenant) => {
    const { secret } = await setErp(database, tenant.id, url, !!options.fromStart);
    return { tenant: tenant.name, url, secret };
  });
  report(options, result);
}

export async function show(name: string, format: Format): Promise<void> {
  const result = await withTenant(name, async (transaction, { id: tenantId, name: tenant }) => {
    const { manager } = transaction;
    const erp = await manager.findOneBy(Erp, { tenantId });
    if (!erp) throw noErp(tenant);
    const counts = {
      pending: await countBacklog(transaction, tenantId),
      completed: 0,
      rejected: 0,
      unresolved: 0,
    };
    for (const state of STATES)
      counts[state] += await manager.countBy(Delivery, { tenantId, state });
    return { tenant, url: erp.url, failingSince: erp.failingSince, ...counts };
  });
  report(format, result);
}

export async function remove(name: string, format: Format): Promise<void> {
  const unresolved = await withTenantInSteps(name, (database, { id }) => removeErp(database, id));
  if (unresolved === undefined) throw noErp(name);
  const text = `Removed. Pending deliveries that are now unresolved: ${unresolved}`;
  report(format, { removed: true, unresolved }, text);
}

function noErp(tenant: string): Error {
  return new Error(`The tenant "${tenant}" has no ERP; see "order-once erp set"`);
}
