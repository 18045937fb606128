import type { InUse } from '../nest/keys/key-store.js';
import { scopeName, type Answer, type Attempt } from './operation.js';
import type { Database } from '../database/database.js';
import { isUnavailable } from '../nest/postgres/failures.js';
import type { Outcome } from './run-set.js';

// A full batch fits in one set. Each attempt takes up to two of PostgreSQL's lock slots.
export const MAX_SET_SIZE = 100;
const MAX_SET_BYTES = 2 ** 20;
// More transactions at once would only make the sets smaller, so any further one has a full set.
const MAX_RUNNING_SETS = 3;

/** An attempt's wait for one transaction, and then for its end. */
class Ticket {
  withdrawn: boolean = false;
  resolve!: (outcome: Answer | InUse) => void;
  reject!: (error: unknown) => void;
  readonly outcome: Promise<Answer | InUse> = new Promise((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor(
    readonly attempt: Attempt,
    private readonly waiting: Set<Ticket>,
  ) {
    waiting.add(this);
  }

  /** No transaction that has yet to begin will include it. */
  withdraw(): void {
    this.withdrawn = true;
    this.waiting.delete(this);
  }
}

/** The attempts that may share a transaction. */
interface Scope {
  name: string;
  tenantId: string;
  waiting: Set<Ticket>;
  running: number;
  /** Whether it is in line for a connection. */
  asking: boolean;
}

/**
 * Makes sets. An idle scope starts at once; while its transactions are busy, arrivals gather, and
 * the next transaction takes them together.
 */
export class Queue {
  private readonly scopes = new Map<string, Scope>();

  constructor(
    private readonly database: Database,
    private readonly run: (attempts: Attempt[]) => Promise<Outcome[]>,
  ) {}

  add(attempt: Attempt): Ticket {
    const scope = this.scopeOf(attempt);
    const ticket = new Ticket(attempt, scope.waiting);
    this.advance(scope);
    return ticket;
  }

  private scopeOf(attempt: Attempt): Scope {
    // An attempt that runs alone gets a scope of its own, and with that its own async context.
    const name = attempt.operation.alone ? '' : scopeName(attempt);
    const known = this.scopes.get(name);
    if (known) return known;
    const { tenantId } = attempt;
    const scope: Scope = { name, tenantId, waiting: new Set(), running: 0, asking: false };
    if (name) this.scopes.set(name, scope);
    return scope;
  }

  private advance(scope: Scope): void {
    if (scope.asking) return;
    if (scope.waiting.size >= (scope.running < MAX_RUNNING_SETS ? 1 : MAX_SET_SIZE)) {
      scope.asking = true;
      // Not a delay: whatever has already arrived gets to join before the set is taken.
      setImmediate(() => void this.database.inTurn(scope.tenantId, () => this.serve(scope)));
    } else if (scope.running === 0) {
      this.scopes.delete(scope.name);
    }
  }

  private async serve(scope: Scope): Promise<void> {
    const set = takeSet(scope.waiting);
    scope.asking = false;
    scope.running++;
    this.advance(scope);
    await this.runSet(set);
    scope.running--;
    this.advance(scope);
  }

  private async runSet(tickets: Ticket[]): Promise<void> {
    const set = tickets.filter(({ withdrawn }) => !withdrawn);
    if (set.length === 0) return;
    try {
      const outcomes = await this.run(set.map(({ attempt }) => attempt));
      for (const [at, outcome] of outcomes.entries()) {
        if (outcome instanceof Error) set[at]?.reject(outcome);
        else if (outcome !== 'claimed') set[at]?.resolve(outcome);
      }
      await this.runSet(set.filter((_, at) => outcomes[at] === 'claimed'));
    } catch (error) {
      // A timeout or a lost connection would hit each of them again, so they fail together.
      if (isUnavailable(error) || set.length === 1) return set.forEach((t) => t.reject(error));
      // One attempt's data may be at fault. Halving finds it, and the others go through.
      await this.runSet(set.slice(0, set.length >> 1));
      await this.runSet(set.slice(set.length >> 1));
    }
  }
}

function takeSet(waiting: Set<Ticket>): Ticket[] {
  const set: Ticket[] = [];
  let bytes = 0;
  for (const ticket of waiting) {
    waiting.delete(ticket);
    bytes += ticket.attempt.bytes;
    if (set.push(ticket) === MAX_SET_SIZE || bytes >= MAX_SET_BYTES) break;
  }
  return set;
}
