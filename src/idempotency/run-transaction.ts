import type { Database } from '../database/database.js';
import type { Transaction } from '../database/transaction.js';
import { Problem } from '../problems/problem.js';
import { claimKeys, saveResults } from './key-store.js';
import type { Answer, Attempt, Handler, Result } from './operation.js';

export type Outcome = Answer | Problem | { busy: 'key' | 'subject' };

export interface Member {
  attempt: Attempt;
  handler: Handler;
  /** The first outcome counts. */
  settle: (outcome: Outcome) => void;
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
  const attempts = members.map(({ attempt }) => attempt);
  const deadline = Math.max(...attempts.map((attempt) => attempt.deadline));

  const { ran, expiresAt } = await database.transaction(async (transaction) => {
    // 1. Claim. A saved or busy key depends on nothing that follows, so it is answered now.
    const claimed: Member[] = [];
    for (const [at, claim] of (await claimKeys(transaction, attempts)).entries()) {
      const member = members[at] as Member;
      if (claim === 'claimed') claimed.push(member);
      else member.settle('busy' in claim ? claim : { ...claim, replayed: true });
    }

    // 2. Run. A refusal drops that member's claim and leaves the others to commit.
    const ran = await Promise.all(claimed.map((member) => run(member, transaction)));

    // 3. Save. It comes last, so it fails if any statement before it did, and it brings the COMMIT.
    const results = ran.flatMap(({ result }) => (result instanceof Problem ? [] : [result]));
    const [scope] = attempts;
    if (!scope || results.length === 0) return { ran, expiresAt: '' };
    const saving = saveResults(transaction, scope, results, retentionSeconds);
    return { ran, expiresAt: await transaction.commitWith(saving) };
  }, deadline);

  // 4. Answer, now that it is durable.
  for (const { member, result } of ran) {
    member.settle(result instanceof Problem ? result : { ...result, expiresAt, replayed: false });
  }
}

interface Ran {
  member: Member;
  result: Problem | (Omit<Result, 'body'> & { key: string; fingerprint: string; body: string });
}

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
