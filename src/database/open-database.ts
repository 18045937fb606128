import { fileURLToPath } from 'node:url';
import { DataSource, type DataSourceOptions } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { after, endsBy } from '../nest/deadline.js';
import { checkVersion } from '../nest/keys/key-table.js';
import { Database } from './database.js';
import { pipelining } from './session.js';
import { checkSetUp } from './check-set-up.js';

/** The service's pool is its own, so these reach no other program's queries. */
export const DEDICATED_SESSION: Record<string, string> = {
  // A claim reads what committed after its transaction began. Stricter levels would hide that.
  default_transaction_isolation: 'read committed',
  // No handler here waits for anything but the database, so this much silence is a frozen instance.
  idle_in_transaction_session_timeout: '5s',
  // Every statement here has an index to go by. Planned once, it must keep to that index even if
  // the table was empty at the time.
  plan_cache_mode: 'force_generic_plan',
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  enable_sort: 'off',
  jit: 'off',
  datestyle: 'ISO',
};

const files = (pattern: string): string[] => [
  fileURLToPath(new URL(pattern, import.meta.url)).replaceAll('\\', '/'),
];

export function dataSourceOptions(settings: Settings): DataSourceOptions {
  // pg would otherwise try a local server, with the PG… variables.
  if (!settings.databaseUrl) throw new Error('DATABASE_URL must be set');
  return {
    type: 'postgres',
    url: settings.databaseUrl,
    applicationName: 'order-once',
    poolSize: settings.databasePoolSize,
    connectTimeoutMS: Math.max(settings.requestTimeoutMs, 2000),
    extra: { ...pipelining, keepAlive: true, idleTimeoutMillis: 60_000 },
    entities: files('../*/*.entity.js'),
    migrations: files('../../migrations/*.js'),
    installExtensions: false,
  };
}

/** For the commands, which run without Nest. */
export async function openDatabase(settings: Settings): Promise<Database> {
  const dataSource = new DataSource(dataSourceOptions(settings));
  try {
    const opening = dataSource.initialize();
    if (!(await endsBy(after(10_000), opening))) throw new Error('no answer');
    await opening;
  } catch (cause) {
    const { message, code } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot connect to PostgreSQL (check DATABASE_URL): ${message || code}`);
  }
  checkVersion(dataSource);
  const options = { timeoutMs: settings.requestTimeoutMs, dedicated: DEDICATED_SESSION };
  const database = new Database(dataSource, options);
  await checkSetUp(database);
  return database;
}
