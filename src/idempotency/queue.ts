import { Histogram } from 'prom-client';
import type { Database } from '../database/database.js';
import { isUnavailable } from '../database/failures.js';

import { Problem } from '../problems/problem.js';
import { scopeOf } from './operation.js';
import type { Member } from './run-transaction.js';

// A full batch fits in one set. Each member takes up to two of PostgreSQL's lock slots.
const MAX_MEMBERS = 100;
const MAX_BYTES = 2 ** 20;

const setSizes = new Histogram({
  name: 'order_once_transaction_size',
  help: 'Attempts that shared a transaction.',
  buckets: [1, 2, 4, 8, 16, 32, 64, MAX_MEMBERS],
});

/**
 * Decides who runs when. Each tenant and operation has a queue. An idle one starts at once; while
 * its transactions are busy, arrivals gather, and the next transaction takes them together.
 */
export class Queue {
  /** A scope is here exactly while it has asked for a turn and not yet had it. */
  private readonly waiting = new Map<string, Set<Member>>();

  constructor(
    private readonly database: Database,
    private readonly run: (members: Member[]) => Promise<void>,
  ) {}

  add(member: Member): void {
    const scope = scopeOf(member.attempt);
    const waiting = this.waiting.get(scope);
    if (waiting) return void waiting.add(member);
    this.waiting.set(scope, new Set([member]));
    this.askForTurn(scope);
  }

  remove(member: Member): void {
    this.waiting.get(scopeOf(member.attempt))?.delete(member);
  }

  private askForTurn(scope: string): void {
    // Not a delay: whatever has already arrived gets to join before the set is taken.
    setImmediate(() => void this.database.inTurn(scope, () => this.runSet(this.takeSet(scope))));
  }

  private takeSet(scope: string): Member[] {
    const waiting = this.waiting.get(scope) ?? new Set();
    const members: Member[] = [];
    let bytes = 0;
    for (const member of waiting) {
      waiting.delete(member);
      members.push(member);
      bytes += member.attempt.bytes;
      const full = members.length === MAX_MEMBERS || bytes >= MAX_BYTES;
      if (full || !member.attempt.operation.sharesTransaction) break;
    }
    if (waiting.size > 0) this.askForTurn(scope);
    else this.waiting.delete(scope);
    return members;
  }

  private async runSet(set: Member[]): Promise<void> {
    const members = set.filter(({ settled }) => !settled);
    if (members.length === 0) return;
    setSizes.observe(members.length);
    try {
      await this.run(members);
    } catch (error) {
      // A timeout or a lost connection would hit each member again, so they fail together.
      if (isUnavailable(error) || members.length === 1) {
        for (const member of members) member.settle(Problem.from(error));
      } else {
        // One member's data may be at fault. Halving finds it, and the others go through.
        await this.runSet(members.slice(0, members.length >> 1));
        await this.runSet(members.slice(members.length >> 1));
      }
    }
  }
}
