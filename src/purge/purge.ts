import type { Database } from '../database/database.js';
import type { Transaction } from '../database/transaction.js';

const BATCH = 5000;

// The rows are locked as they are chosen, and deleted by their address. Deleting by primary key
// would also take a key that an attempt had reclaimed in between. SKIP LOCKED lets any number of
// instances purge at once, and never wait for an attempt.
const deleteSome = (table: string, time: string, keptFor: string): string => `
  WITH deleted AS (
    DELETE FROM ${table} WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM ${table} WHERE ${time} <= now() - interval '${keptFor}'
      ORDER BY ${time} LIMIT ${BATCH} FOR UPDATE SKIP LOCKED))
    RETURNING 1
  ) SELECT count(*)::integer FROM deleted`;

const EXPIRED_KEYS = deleteSome('idempotency_keys', 'expires_at', '0');
const OLD_DELIVERIES = deleteSome('deliveries', 'completed_at', '7 days');

/**
 * Deletes expired keys, and deliveries that completed long ago with their attempts. Returns the
 * number of keys. `mayGoOn` is asked before each batch.
 */
export async function purge(
  database: Database,
  mayGoOn: () => boolean = () => true,
): Promise<number> {
  const inBatches = async (statement: string): Promise<number> => {
    let deleted = 0;
    for (let last = BATCH; last === BATCH && mayGoOn(); deleted += last) {
      last = await database.inTurn('purge', () => database.autocommit((t) => count(t, statement)));
    }
    return deleted;
  };
  const keys = await inBatches(EXPIRED_KEYS);
  await inBatches(OLD_DELIVERIES);
  return keys;
}

export function countExpiredKeys(transaction: Transaction): Promise<number> {
  return count(
    transaction,
    'SELECT count(*)::integer FROM idempotency_keys WHERE expires_at <= now()',
  );
}

async function count(transaction: Transaction, statement: string): Promise<number> {
  const [row] = await transaction.query<{ count: number }>(statement);
  return row?.count ?? 0;
}
