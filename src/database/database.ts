import type pg from 'pg';
import type { DataSource } from 'typeorm';
import { after, endsBy, msUntil, within, type Deadline } from '../nest/deadline.js';
import { timedOut } from '../nest/errors.js';
import { Shares } from '../nest/waiting/shares.js';
import { isOutage, isStale, outage } from '../nest/postgres/failures.js';
import type { SessionOptions } from '../nest/postgres/settings.js';
import { Session } from '../nest/postgres/connection.js';
import { confirmed } from '../nest/postgres/standby.js';
import { Transaction } from './transaction.js';

type Work<T> = (transaction: Transaction) => Promise<T>;

type Caller = { tenantId: string; deadline: Deadline };

export interface DatabaseOptions extends SessionOptions {
  onOutage?: (cause: unknown) => void;
}

interface Options {
  /** By default, `timeoutMs` from now. */
  deadline?: Deadline | undefined;
  /** The work's statements each stand alone, which spares it BEGIN and COMMIT. */
  autocommit?: boolean;
  /** The work writes nothing until its first statements have been answered. */
  readsFirst?: boolean;
}

/** The one way to a connection. Whatever happens, its work ends at the deadline. */
export class Database {
  private readonly shares: Shares;
  /** When a connection was last found to be of no more use. Those as old are no better. */
  private staleAt = -Infinity;

  constructor(
    readonly dataSource: DataSource,
    private readonly options: DatabaseOptions,
  ) {
    // Two are not shared out. One is the spare, and one is left to work that takes no turn, such as
    // authentication and readiness. A tenant that is alone leaves one more, for the next to come.
    this.shares = new Shares(Math.max(1, this.pool.options.max - 2), 1);
    // A new connection has no listener between its login and its loan. A server that ends it in the
    // same packet would end the process. Its first statement fails instead.
    this.pool.on('connect', (client) => client.on('error', () => undefined));
  }

  get pool(): pg.Pool {
    return (this.dataSource.driver as unknown as { master: pg.Pool }).master;
  }

  /** Whether work is waiting because every shared connection is taken. */
  get saturated(): boolean {
    return this.shares.exhausted;
  }

  /**
   * Commits if `work` returns, and rolls back if it throws or is not done by the deadline. It ends
   * only once its connection is free or closed, which can be a second later: a turn must last as long.
   */
  async transaction<T>(work: Work<T>, options: Options = {}): Promise<T> {
    const { deadline = after(this.options.timeoutMs), autocommit, readsFirst = false } = options;
    if (msUntil(deadline) === 0) throw timedOut();
    const session = await Session.borrow(this.pool, this.options, this.staleAt, deadline);
    const transaction = new Transaction(this.dataSource, session);
    const run = async (): Promise<T> => {
      const settings = await session.setUp().catch((error) => Promise.reject(outage(error)));
      if (settings.length > 0 || !autocommit) await transaction.begin(settings, readsFirst);
      const result = await work(transaction);
      await transaction.commit();
      return result;
    };

    try {
      // Neither a silent server nor a handler that never returns keeps to a limit by itself.
      const result = await within(deadline, run());
      session.release();
      return result;
    } catch (error) {
      // The next borrower must not inherit a transaction.
      const rollBack = !isOutage(error) && transaction.rollBack();
      if (rollBack && (await endsBy(deadline, rollBack)) && (await rollBack)) {
        session.release();
        throw error;
      }
      if (isStale(error)) this.staleAt = performance.now();
      this.options.onOutage?.(error);
      await session.abandon();
      throw outage(error);
    }
  }

  autocommit<T>(work: Work<T>, deadline?: Deadline): Promise<T> {
    return this.transaction(work, { deadline, autocommit: true });
  }

  /** For probes and metrics, which take no turn. */
  check<T>(deadline: Deadline, work: Work<T>): Promise<T> {
    return within(deadline, this.autocommit(work, deadline));
  }

  /** Runs `task`, which uses one connection at a time, within the fair share of its holder. */
  inTurn<T>(holder: string, task: () => Promise<T>): Promise<T> {
    return this.withShare(holder, 0, task);
  }

  /** The same for reads that must get through while all the writers are stalled. */
  inSpareTurn<T>(holder: string, task: () => Promise<T>): Promise<T> {
    return this.withShare(`spare/${holder}`, 1, task);
  }

  /** A request's reads, in its tenant's turn. It gives nothing that a failover could take back. */
  readFor<T>({ tenantId, deadline }: Caller, read: Work<T>): Promise<T> {
    const run = (): Promise<T> => this.autocommit((t) => confirmed(t, read), deadline);
    return within(deadline, this.inTurn(tenantId, run));
  }

  writeFor<T>({ tenantId, deadline }: Caller, work: Work<T>): Promise<T> {
    return within(
      deadline,
      this.inTurn(tenantId, () => this.transaction(work, { deadline })),
    );
  }

  /** For a key's state, which callers ask for when their other requests are stuck. */
  lookUpFor<T>({ tenantId, deadline }: Caller, work: Work<T>): Promise<T> {
    return within(
      deadline,
      this.inSpareTurn(tenantId, () => this.autocommit(work, deadline)),
    );
  }

  private async withShare<T>(holder: string, spare: number, task: () => Promise<T>): Promise<T> {
    const giveBack = await this.shares.take(holder, { amount: 1, spare });
    return task().finally(giveBack);
  }
}
