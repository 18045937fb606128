import DataLoader from 'dataloader';
import { setTimeout as sleep } from 'node:timers/promises';
import { after, endsBy, msUntil, within, type Deadline } from '../deadline.js';
import { IdempotencyError, timedOut } from '../errors.js';
import { readAnswers } from '../keys/key-store.js';
import { Lines } from './lines.js';
import {
  keyName,
  subjectName,
  type Answer,
  type Attempt,
  type ScopedKey,
} from '../../sets/operation.js';
import type { Database } from '../../database/database.js';
import { confirmed } from '../postgres/standby.js';
import { Queue } from '../../sets/queue.js';
import { runTransaction } from '../../sets/run-set.js';

export interface Limits {
  retentionSeconds: number;
  /** How long an attempt waits for an earlier one with its key. */
  waitMs: number;
  /** Keys that one tenant may have waiting or running on this instance. */
  maxPending: number;
  onTransaction?: (attempts: number) => void;
}

// An attempt that has waited this long looks for a saved answer by itself, so that stalled writers
// hold up no replay.
const LOOK_AFTER_MS = 250;
const MAX_PAUSE_MS = 100;

/** Settles attempts. All waiting happens here, in memory, with no connection held. */
export class Idempotency {
  private readonly keys = new Lines<Answer>();
  private readonly subjects = new Lines<Answer>();
  private readonly pending = new Map<string, number>();
  private readonly queue: Queue;
  private readonly savedAnswers: DataLoader<ScopedKey, Answer | null>;

  constructor(
    database: Database,
    private readonly limits: Limits,
  ) {
    this.queue = new Queue(database, (attempts) => {
      limits.onTransaction?.(attempts.length);
      const deadline = Math.max(...attempts.map((attempt) => attempt.deadline));
      return database.transaction((t) => runTransaction(t, attempts, limits.retentionSeconds), {
        deadline,
        readsFirst: true,
      });
    });

    // One read at a time serves all who look, so that they take one connection between them.
    let reading: Promise<unknown> = Promise.resolve();
    const read = (keys: readonly ScopedKey[]): Promise<(Answer | null)[]> => {
      const answers = database.inSpareTurn('replays', () =>
        database.autocommit((t) =>
          confirmed(
            t,
            () => readAnswers(t, keys),
            (all) => all.some(Boolean),
          ),
        ),
      );
      reading = answers.catch(() => undefined);
      return answers;
    };
    this.savedAnswers = new DataLoader(read, {
      cache: false,
      batchScheduleFn: (send) => void reading.then(() => setImmediate(send)),
    });
  }

  /** Runs an attempt unless its key has an answer already. Resolves only after the commit. */
  async settle(attempt: Attempt): Promise<Answer> {
    const giveUpAt = after(this.limits.waitMs);
    const answer = await this.keys.join(keyName(attempt), async (sameKey) => {
      const earlier = sameKey && (await this.waitFor(sameKey, attempt, giveUpAt));
      return earlier ? { ...earlier, replayed: true } : this.admit(attempt, giveUpAt);
    });
    if (answer.fingerprint === attempt.fingerprint) return answer;
    const original = { status: answer.status, location: answer.location };
    throw new IdempotencyError('IDEMPOTENCY_KEY_REUSED', 'This key was used with other input.', {
      original,
    });
  }

  isPending(key: ScopedKey): boolean {
    return this.keys.has(keyName(key));
  }

  get pendingCount(): number {
    return [...this.pending.values()].reduce((sum, count) => sum + count, 0);
  }

  /** Resolves once every attempt is settled, those whose callers have hung up too. */
  finish(): Promise<void> {
    return this.keys.emptied();
  }

  /** Only the first in a key's line counts as pending, so that its retries crowd out nothing. */
  private async admit(attempt: Attempt, giveUpAt: Deadline): Promise<Answer> {
    const { tenantId } = attempt;
    const count = this.pending.get(tenantId) ?? 0;
    if (count >= this.limits.maxPending) {
      throw new IdempotencyError('TOO_MANY_REQUESTS', 'This tenant has too much work waiting.');
    }
    this.pending.set(tenantId, count + 1);
    try {
      // Advisory locks do not keep the attempts of one transaction apart, so they take turns here.
      return await this.subjects.join(subjectName(attempt), async (sameSubject) => {
        const turn = sameSubject?.then(() => undefined);
        return (turn && (await this.waitFor(turn, attempt))) ?? this.run(attempt, giveUpAt);
      });
    } finally {
      const left = (this.pending.get(tenantId) ?? 0) - 1;
      if (left > 0) this.pending.set(tenantId, left);
      else this.pending.delete(tenantId);
    }
  }

  /** Asks for one transaction after another, for as long as other instances are in the way. */
  private async run(attempt: Attempt, giveUpAt: Deadline): Promise<Answer> {
    for (let pauseMs = 5; msUntil(attempt.deadline) > 0; pauseMs *= 2) {
      const ticket = this.queue.add(attempt);
      const outcome = await this.waitFor(ticket.outcome, attempt).finally(() => ticket.withdraw());
      if (typeof outcome !== 'string') return outcome;
      // A subject that is in use is no fault of this key, so that wait lasts until the deadline.
      if (outcome === 'key in use' && msUntil(giveUpAt) === 0) throw keyInUse();
      await sleep(Math.min(pauseMs, MAX_PAUSE_MS, Math.ceil(msUntil(attempt.deadline))));
    }
    throw timedOut();
  }

  /** What `step` gives or, if that is slow to come and the key has one, the saved answer. */
  private async waitFor<T>(
    step: Promise<T>,
    attempt: Attempt,
    giveUpAt: Deadline = Infinity,
  ): Promise<T | Answer> {
    const { deadline } = attempt;
    if (await endsBy(Math.min(after(LOOK_AFTER_MS), giveUpAt, deadline), step)) return step;

    if (!attempt.claimed) {
      const looking = Promise.race([step.then(() => null), this.savedAnswers.load(attempt)]);
      const saved = await within(deadline, looking);
      if (saved && !attempt.claimed) return saved;
    }

    if (await endsBy(Math.min(giveUpAt, deadline), step)) return step;
    throw giveUpAt < deadline ? keyInUse() : timedOut();
  }
}

function keyInUse(): IdempotencyError {
  const message = 'An earlier attempt with this key is still running.';
  return new IdempotencyError('IDEMPOTENCY_KEY_IN_USE', message);
}
