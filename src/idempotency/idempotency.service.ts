import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import DataLoader from 'dataloader';
import { setTimeout as sleep } from 'node:timers/promises';
import { Settings } from '../config/settings.js';
import { Database } from '../database/database.js';
import { Allowance } from '../limits/allowance.js';
import { after, msUntil, until, type Deadline } from '../limits/deadline.js';
import { Lanes } from '../limits/lanes.js';
import { Problem } from '../problems/problem.js';
import { readSaved } from './key-store.js';
import { keyName, subjectName } from './operation.js';
import type { Answer, Attempt, Handler, SavedResult, ScopedKey } from './operation.js';
import { Queue } from './queue.js';
import { runTransaction, type Member, type Outcome } from './run-transaction.js';

// An attempt that has waited this long looks for a saved result by itself, so that stalled writers
// hold up no replay.
const PLAIN_READ_AFTER_MS = 250;
const MAX_POLL_MS = 100;

/** Gets an attempt its answer. All waiting happens here, in memory, with no connection held. */
@Injectable()
export class IdempotencyService implements BeforeApplicationShutdown {
  /** The one attempt per key that this instance is working on. Its duplicates await it. */
  private readonly leaders = new Map<string, Promise<Answer>>();
  private readonly subjects = new Lanes(1);
  private readonly pending: Allowance;
  /** Apart from `pending`, so that retries of one key never crowd out other orders. */
  private readonly duplicates: Allowance;
  private readonly queue: Queue;
  private readonly savedResults: DataLoader<ScopedKey, SavedResult | null>;

  constructor(
    database: Database,
    private readonly settings: Settings,
  ) {
    this.pending = new Allowance(settings.tenantMaxPending);
    this.duplicates = new Allowance();
    this.queue = new Queue(database, (members) =>
      runTransaction(database, members, settings.retentionSeconds),
    );
    this.savedResults = new DataLoader((keys) => database.autocommit((t) => readSaved(t, keys)), {
      cache: false,
      batchScheduleFn: setImmediate,
    });
  }

  /** Runs `handler` unless the key has a result already. Resolves only after the commit. */
  async execute(attempt: Attempt, handler: Handler): Promise<Answer> {
    const answer = await this.leadOrFollow(attempt, handler);
    const { fingerprint, status, location } = answer.saved;
    if (fingerprint === attempt.fingerprint) return answer;
    const original = { status, location };
    throw new Problem('IDEMPOTENCY_KEY_REUSED', 'This key was used with other input.', {
      original,
    });
  }

  isPending(key: ScopedKey): boolean {
    return this.leaders.has(keyName(key));
  }

  get pendingCount(): number {
    return this.pending.total;
  }

  /** Attempts whose callers have hung up finish too. */
  async beforeApplicationShutdown(): Promise<void> {
    while (this.leaders.size > 0) await Promise.allSettled(this.leaders.values());
  }

  private async leadOrFollow(attempt: Attempt, handler: Handler): Promise<Answer> {
    const name = keyName(attempt);
    const giveUpAt = Math.min(after(this.settings.waitMs), attempt.deadline);
    for (let leader = this.leaders.get(name); leader; leader = this.leaders.get(name)) {
      const answer = await this.follow(attempt, leader, giveUpAt);
      if (answer) return answer;
    }

    const giveBack = this.pending.take(attempt.tenantId, attempt.bytes);
    if (!giveBack) throw new Problem('TOO_MANY_REQUESTS', 'This tenant has too much work waiting.');
    const leading = this.lead(attempt, handler, giveUpAt).finally(() => {
      this.leaders.delete(name);
      giveBack();
    });
    this.leaders.set(name, leading);
    return leading;
  }

  /** Gives `null` if the leader failed, which leaves the key free. */
  private async follow(
    attempt: Attempt,
    leader: Promise<Answer>,
    giveUpAt: Deadline,
  ): Promise<Answer | null> {
    const giveBack = this.duplicates.take(attempt.tenantId, attempt.bytes);
    const answer =
      giveBack &&
      (await until(
        giveUpAt,
        leader.catch(() => null),
      ).finally(giveBack));
    if (answer !== undefined) return answer && { saved: answer.saved, replayed: true };

    // The leader may be a mere replay, and then the key is not in use at all.
    const saved = await until(attempt.deadline, this.replay(attempt));
    if (saved) return saved;
    throw keyInUse();
  }

  private async lead(attempt: Attempt, handler: Handler, giveUpAt: Deadline): Promise<Answer> {
    for (let pauseMs = 5; ; pauseMs = Math.min(2 * pauseMs, MAX_POLL_MS)) {
      const outcome = await this.tryOnce(attempt, handler);
      if (outcome instanceof Problem) throw outcome;
      if (!('busy' in outcome)) return outcome;
      // Another instance holds it. A held subject is no fault of this key, so that wait is longer.
      const leftMs = msUntil(outcome.busy === 'key' ? giveUpAt : attempt.deadline);
      if (leftMs === 0) throw outcome.busy === 'key' ? keyInUse() : Problem.timedOut();
      await sleep(Math.min(pauseMs, Math.ceil(leftMs)));
    }
  }

  private async tryOnce(attempt: Attempt, handler: Handler): Promise<Outcome> {
    let resolve!: (outcome: Outcome) => void;
    const outcome = new Promise<Outcome>((resolver) => (resolve = resolver));
    const settle = (first: Outcome): void => {
      member.settled = true;
      resolve(first);
    };
    const member: Member = { attempt, handler, settle, settled: false };

    const enqueue = async (): Promise<void> => {
      this.queue.add(member);
      await outcome;
      this.queue.remove(member);
    };
    // Advisory locks do not keep the members of one transaction apart, so these take turns here.
    const subject = subjectName(attempt);
    void (subject ? this.subjects.run(subject, enqueue) : enqueue());

    const prompt = await until(Math.min(after(PLAIN_READ_AFTER_MS), attempt.deadline), outcome);
    if (prompt) return prompt;
    // If this read fails, the transaction or the deadline will tell the caller why.
    this.replay(attempt).then(
      (saved) => saved && settle(saved),
      () => undefined,
    );
    settle((await until(attempt.deadline, outcome)) ?? Problem.timedOut());
    return outcome;
  }

  private async replay(key: ScopedKey): Promise<Answer | null> {
    const saved = await this.savedResults.load(key);
    return saved && { saved, replayed: true };
  }
}

function keyInUse(): Problem {
  return new Problem(
    'IDEMPOTENCY_KEY_IN_USE',
    'An earlier attempt with this key is still running.',
  );
}
