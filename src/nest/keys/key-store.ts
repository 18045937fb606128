import { keyTable } from './key-table.js';
import {
  keyName,
  subjectName,
  type Answer,
  type Attempt,
  type ScopedKey,
} from '../../sets/operation.js';
import type { Transaction } from '../../database/transaction.js';

export type InUse = 'key in use' | 'subject in use';

export type Unsaved = Omit<Answer, 'expiresAt' | 'replayed'> & { key: string };

const EXPIRES_AT = `to_char(expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;

/** Takes each free key until the transaction ends. It waits for nothing and writes nothing. */
export async function claimKeys(
  transaction: Transaction,
  attempts: Attempt[],
): Promise<(Answer | InUse | 'claimed')[]> {
  // Two statements, sent together. The read must begin after the locks are taken: within one
  // statement, it would miss a result that committed between its snapshot and its lock.
  const [locks, saved] = await Promise.all([
    transaction.query<{ claim: InUse | 'claimed' }>(
      `SELECT CASE
         WHEN NOT pg_try_advisory_xact_lock(hashtextextended(key, 0)) THEN 'key in use'
         WHEN NOT pg_try_advisory_xact_lock(hashtextextended(nullif(subject, ''), 0))
           THEN 'subject in use'
         ELSE 'claimed'
       END AS claim
       FROM unnest($1::text[], $2::text[]) AS wanted (key, subject)`,
      [attempts.map(keyName), attempts.map((attempt) => subjectName(attempt) ?? '')],
    ),
    readAnswers(transaction, attempts),
  ]);
  return locks.map(({ claim }, at) => saved[at] ?? claim);
}

/** The live answer of each key, or `null`. */
export async function readAnswers(
  transaction: Transaction,
  keys: readonly ScopedKey[],
): Promise<(Answer | null)[]> {
  // LATERAL with a LIMIT is one index probe a key. A plain join may scan the tenant's whole range.
  const rows = await transaction.probe<Answer | { status: null }>(
    `SELECT saved.* FROM unnest($1::uuid[], $2::text[], $3::text[]) WITH ORDINALITY
       AS wanted (tenant_id, operation, key, place)
     LEFT JOIN LATERAL (
       SELECT encode(fingerprint, 'hex') AS fingerprint, status, location, body AS json,
              ${EXPIRES_AT} AS "expiresAt", true AS replayed
       FROM ${keyTable(transaction.dataSource)}
       WHERE (tenant_id, operation, key) = (wanted.tenant_id, wanted.operation, wanted.key)
         -- Written so that the planner cannot take the purge's index for it.
         AND (expires_at <= statement_timestamp()) IS NOT TRUE
       LIMIT 1
     ) saved ON true ORDER BY place`,
    [keys.map((k) => k.tenantId), keys.map((k) => k.operation.name), keys.map((k) => k.key)],
  );
  return rows.map((row) => (row.status === null ? null : row));
}

/** Saves the answers of claimed keys, over any expired ones, and returns when they expire. */
export async function saveAnswers(
  transaction: Transaction,
  scope: Omit<ScopedKey, 'key'>,
  answers: Unsaved[],
  retentionSeconds: number,
): Promise<string> {
  if (answers.length === 0) return '';
  const [saved] = await transaction.query<{ expiresAt: string }>(
    `INSERT INTO ${keyTable(transaction.dataSource)} AS stored
       (tenant_id, operation, key, fingerprint, status, location, body, expires_at)
     SELECT $1, $2, key, decode(fingerprint, 'hex'), status, location, "json",
            date_trunc('milliseconds', statement_timestamp()) + make_interval(secs => $4)
     FROM jsonb_to_recordset($3)
       AS answer (key text, fingerprint text, status smallint, location text, "json" text)
     ON CONFLICT (tenant_id, operation, key) DO UPDATE SET
       fingerprint = excluded.fingerprint, status = excluded.status,
       location = excluded.location, body = excluded.body,
       -- The primary key has the last word: over a live answer this is NULL, and all rolls back.
       expires_at = CASE WHEN stored.expires_at <= clock_timestamp() THEN excluded.expires_at END
     RETURNING ${EXPIRES_AT} AS "expiresAt"`,
    [scope.tenantId, scope.operation.name, JSON.stringify(answers), retentionSeconds],
  );
  if (!saved) throw new Error('No answer was saved');
  return saved.expiresAt;
}

/** Reads the lock table. Trying the lock instead would make a real attempt find its key in use. */
export async function isKeyHeld(transaction: Transaction, key: ScopedKey): Promise<boolean> {
  const holders = await transaction.query(
    `SELECT FROM pg_locks
     WHERE locktype = 'advisory' AND objsubid = 1 AND granted
       AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
       AND (classid::bigint << 32 | objid::bigint) = hashtextextended($1, 0)`,
    [keyName(key)],
  );
  return holders.length > 0;
}
