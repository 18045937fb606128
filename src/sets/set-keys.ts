// The module's SQL for one key, applied to a set.
import type { Transaction } from '../database/transaction.js';
import { expiryAfter, IN_DOUBT, insertAnswers, keyName } from '../nest/extension.js';
import { readAnswers, tryLock, type Answer } from '../nest/extension.js';
import type { Attempt } from './operation.js';

export type InUse = 'key in use' | 'subject in use';

export type NewAnswer = Omit<Answer, 'expiresAt' | 'replayed'> & { key: string };

const LOCK = `
  SELECT ${IN_DOUBT} AS "inDoubt", CASE
    WHEN NOT ${tryLock('key')} THEN 'key in use'
    WHEN NOT ${tryLock(`nullif(subject, '')`)} THEN 'subject in use'
    ELSE 'claimed'
  END AS claim
  FROM unnest($1::text[], $2::text[]) AS wanted (key, subject)`;

/** Takes each free key until the transaction ends. It waits for nothing and writes nothing. */
export async function claimKeys(
  transaction: Transaction,
  attempts: Attempt[],
): Promise<{ claims: (Answer | InUse | 'claimed')[]; inDoubt: boolean }> {
  const [locks, saved] = await Promise.all([
    transaction.query<{ claim: InUse | 'claimed'; inDoubt: boolean }>(LOCK, [
      attempts.map(keyName),
      attempts.map((attempt) => attempt.subject ?? ''),
    ]),
    readAnswers(transaction, attempts),
  ]);
  const claims = locks.map(({ claim }, at) => {
    const [answer, { fingerprint, formerFingerprint }] = [saved[at], attempts[at] as Attempt];
    if (!answer) return claim;
    return answer.fingerprint === formerFingerprint ? { ...answer, fingerprint } : answer;
  });
  return { claims, inDoubt: locks.some(({ inDoubt }) => inDoubt) };
}

const ROWS = `
  SELECT $1, $2, key, decode(fingerprint, 'hex'), status, location, "json", NULL, ${expiryAfter('$4')}
  FROM jsonb_to_recordset($3)
    AS answer (key text, fingerprint text, status smallint, location text, "json" text)`;

/** Gives when they expire. */
export async function saveAnswers(
  transaction: Transaction,
  { tenantId, operation }: Attempt,
  answers: NewAnswer[],
  retentionSeconds: number,
): Promise<string> {
  if (answers.length === 0) return '';
  const [saved] = await transaction.query<{ expiresAt: string }>(
    insertAnswers(transaction.dataSource, ROWS),
    [tenantId, operation, JSON.stringify(answers), retentionSeconds],
  );
  if (!saved) throw new Error('No answer was saved');
  return saved.expiresAt;
}
