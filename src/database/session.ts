import type pg from 'pg';
import type { Settings } from '../config/settings.js';
import type { Connection } from './connection.js';
import { classifyFailure } from './failures.js';

/**
 * SQL that sets what this service relies on, whatever the server's defaults are. Behind a pooler
 * the scope must be LOCAL, since the next transaction may get another server session.
 */
export function sessionSettings(settings: Settings, scope: 'SESSION' | 'LOCAL'): string {
  const values = {
    // A claim reads what committed after its transaction began. Stricter levels would hide that.
    [scope === 'LOCAL' ? 'transaction_isolation' : 'default_transaction_isolation']:
      'read committed',
    statement_timeout: settings.requestTimeoutMs,
    // Frees the keys of a frozen instance,
    idle_in_transaction_session_timeout: '5s',
    // of a killed one whose statement is still waiting for a lock,
    client_connection_check_interval: '250ms',
    // and of one whose network vanished in the middle of a message.
    tcp_keepalives_idle: 4,
    tcp_keepalives_interval: 1,
    tcp_keepalives_count: 5,
    tcp_user_timeout: '9s',
    // Every statement here has an index to go by. Planned once, it must keep to that index even
    // if the table was empty at the time.
    plan_cache_mode: 'force_generic_plan',
    enable_seqscan: 'off',
    enable_bitmapscan: 'off',
    enable_sort: 'off',
    jit: 'off',
    datestyle: 'ISO',
  };
  const sets = Object.entries(values).map(([name, value]) => `SET ${scope} ${name} = '${value}';`);
  // An answer promises a durable order. Stronger levels, such as remote_apply, are left alone.
  return `${sets.join('')} SELECT set_config('synchronous_commit', 'on', ${scope === 'LOCAL'})
          WHERE current_setting('synchronous_commit') = 'off'`;
}

/** Readies a new connection, and says whether it leads to a pooler. */
export async function setUpSession(connection: Connection, settings: Settings): Promise<boolean> {
  const client: pg.Client = connection;
  try {
    // A pooler makes up the process id that it announces at login. PostgreSQL gives its real one.
    const { rows } = await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    const pooled = rows[0]?.pid !== connection.processID;
    if (!pooled) await client.query(sessionSettings(settings, 'SESSION'));
    return (connection.pooled = pooled);
  } catch (error) {
    throw classifyFailure(error);
  }
}
