import type { Database } from '../database/database.js';
import type { Transaction } from '../database/transaction.js';
import { Problem } from '../problems/problem.js';
import { claimKeys, saveResults, type NewResult } from './key-store.js';
import type { Answer, Attempt, Handler } from './operation.js';

export type Outcome = Answer | Problem | { busy: 'key' | 'subject' };

export interface Member {
  attempt: Attempt;
  handler: Handler;
  /** The first outcome counts. */
  settle: (outcome: Outcome) => void;
  settled: boolean;
}

/**
 * The transaction that this service is about: claim, run, save. Its members have one tenant, one
 * operation, and distinct keys and subjects. A lone request is a set of one.
 */
export async function runTransaction(
  database: Database,
  members: Member[],
  retentionSeconds: number,
): Promise<void> {
  const deadline = Math.max(...members.map(({ attempt }) => attempt.deadline));

  const work = async (transaction: Transaction): Promise<[Ran[], string]> => {
    // 1. Claim. A saved or busy key depends on nothing that follows, so it is answered now.
    const claims = await claimKeys(
      transaction,
      members.map(({ attempt }) => attempt),
    );
    const claimed: Member[] = [];
    for (const [at, claim] of claims.entries()) {
      const member = members[at] as Member;
      if (claim === 'claimed') claimed.push(member);
      else member.settle('busy' in claim ? claim : { saved: claim, replayed: true });
    }

    // 2. Run. A refusal drops that member's claim, and leaves the others to commit.
    const ran = await Promise.all(claimed.map((member) => run(member, transaction)));

    // 3. Save. It comes last, so it fails if any statement before it did, and it brings the COMMIT.
    const results = ran.map(({ result }) => result).filter(isSuccess);
    const scope = claimed[0]?.attempt;
    if (!scope || results.length === 0) return [ran, ''];
    const saving = saveResults(transaction, scope, results, retentionSeconds);
    return [ran, await transaction.commitWith(saving)];
  };
  const [ran, expiresAt] = await database.transaction(work, { deadline, readsFirst: true });

  // 4. Answer, now that it is durable.
  for (const { member, result } of ran) {
    member.settle(
      isSuccess(result) ? { saved: { expiresAt, ...result }, replayed: false } : result,
    );
  }
}

interface Ran {
  member: Member;
  result: NewResult | Problem;
}

const isSuccess = (result: Ran['result']): result is NewResult => !(result instanceof Problem);

async function run(member: Member, transaction: Transaction): Promise<Ran> {
  const { key, fingerprint, operation } = member.attempt;
  try {
    const { status, location, body } = await member.handler(transaction);
    return { member, result: { key, fingerprint, status, location, body: JSON.stringify(body) } };
  } catch (error) {
    // A handler with a transaction to itself may have written before it refused: roll that back.
    const refused = error instanceof Problem && !error.retryable && operation.sharesTransaction;
    if (refused) return { member, result: error };
    throw error;
  }
}
