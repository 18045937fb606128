import { startPgBouncer } from './pgbouncer.js';
import { startRig } from './rig.js';

/** One real PostgreSQL for the run, with a template that every test file clones. */
export async function setUp() {
  const rig = await startRig(220);
  const pooler = process.env.TEST_PGBOUNCER ? await startPgBouncer(rig.url) : undefined;
  process.env.TEST_DIRECT_URL = rig.url;
  process.env.TEST_SERVICE_URL = pooler?.url ?? rig.url;
  process.env.TEST_TENANTS = JSON.stringify(rig.tenants);
  return async () => {
    pooler?.stop();
    await rig.stop();
  };
}
