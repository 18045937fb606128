import { claimKeys, saveAnswers, type InUse, type Unsaved } from '../nest/keys/key-store.js';
import type { Answer, Attempt, Verdict } from './operation.js';
import { confirmAtCommit } from '../nest/postgres/standby.js';
import type { Transaction } from '../database/transaction.js';

/** `claimed` is an attempt that could have run, and is to be given another transaction at once. */
export type Outcome = Answer | Error | InUse | 'claimed';

/**
 * The transaction that this product is about: claim, run, save. Its attempts have one tenant, one
 * operation, and distinct keys and subjects. An ordinary handler's is a set of one.
 */
export async function runTransaction(
  transaction: Transaction,
  attempts: Attempt[],
  retentionSeconds: number,
): Promise<Outcome[]> {
  const scope = attempts[0] as Attempt;
  const { operation } = scope;

  // 1. Claim. A lock lasts as long as its transaction, so this one goes on only if it needs all
  // that it holds. A replay's or a waiting attempt's would hold up others while the rest ran.
  const claiming = claimKeys(transaction, attempts);
  const reading = operation.read?.(transaction, attempts);
  reading?.catch(() => undefined);
  const claims = await claiming;
  if (claims.some((claim) => typeof claim !== 'string')) confirmAtCommit(transaction);
  if (claims.some((claim) => claim !== 'claimed')) return claims;
  for (const attempt of attempts) attempt.claimed = true;

  // 2. Run.
  const verdicts = await operation.handle(transaction, attempts, await reading);
  const outcomes = attempts.map((attempt, at) => toSave(attempt, verdicts[at] as Verdict));
  // A refusal may name an earlier order, so it waits for the standby as a replay does.
  if (outcomes.some((outcome) => outcome instanceof Error)) confirmAtCommit(transaction);

  // 3. Save. It comes last, so it fails if any statement before it did, and it brings the COMMIT.
  const saving = saveAnswers(transaction, scope, outcomes.filter(isUnsaved), retentionSeconds);
  const expiresAt = await transaction.commitWith(saving);
  return outcomes.map((each) => (isUnsaved(each) ? { expiresAt, replayed: false, ...each } : each));
}

function toSave({ key, fingerprint }: Attempt, verdict: Verdict): Unsaved | Error | InUse {
  if (typeof verdict === 'string' || verdict instanceof Error) return verdict;
  const { status, location, body } = verdict;
  return { key, fingerprint, status, location, json: JSON.stringify(body) ?? '' };
}

const isUnsaved = (outcome: Unsaved | Error | InUse): outcome is Unsaved =>
  typeof outcome !== 'string' && !(outcome instanceof Error);
