import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { Settings } from '../../dist/src/config/settings.js';
import { migrate } from '../../dist/src/database/migrator.js';
import { openDatabase } from '../../dist/src/database/open-database.js';
import { PrivatePostgres } from '../../dist/src/database/private/private-postgres.js';
import { createApiKey } from '../../dist/src/tenants/api-key-store.js';
import { createTenant } from '../../dist/src/tenants/tenant-store.js';
import { startPgBouncer } from './pgbouncer.js';

/** One real PostgreSQL for the run, with a migrated template that every test file clones. */
export default async function setUp() {
  const folder = mkdtempSync(join(tmpdir(), 'order-once-test-'));
  const postgres = await PrivatePostgres.use(folder);
  const admin = new pg.Client(postgres.url);
  await admin.connect();
  await admin.query('CREATE DATABASE template');
  await admin.end();

  const database = await openDatabase(postgres.url.replace(/\w+$/, 'template'), new Settings({}));
  await migrate(database);
  const tenants = await database.transaction(async (transaction) => {
    const made = [];
    for (let n = 0; n < 120; n++) {
      const tenant = await createTenant(transaction, `shop-${n}`);
      made.push({ id: tenant.id, ...(await createApiKey(transaction, tenant)) });
    }
    return made;
  });
  await database.dataSource.destroy();

  const pooler = process.env.TEST_PGBOUNCER ? await startPgBouncer(postgres.url) : undefined;
  process.env.TEST_DIRECT_URL = postgres.url;
  process.env.TEST_SERVICE_URL = pooler?.url ?? postgres.url;
  process.env.TEST_TENANTS = JSON.stringify(tenants);
  globalThis.testRun = { folder, postgres, pooler };
}
