import { createApiKey } from '../tenants/api-key-store.js';
import { createTenant, listTenants } from '../tenants/tenant-store.js';
import { reportNewKey } from './api-key.js';
import { withTransaction } from './connect.js';
import { report, type Format } from './output.js';

export async function create(name: string, format: Format): Promise<void> {
  reportNewKey(
    format,
    await withTransaction(async (t) => createApiKey(t, await createTenant(t, name))),
  );
}

export async function list(format: Format): Promise<void> {
  report(format, await withTransaction(listTenants));
}
