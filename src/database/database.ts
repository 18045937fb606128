import type pg from 'pg';
import { TypeORMError, type DataSource, type QueryRunner } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { after, msUntil, until, type Deadline } from '../limits/deadline.js';
import { Lanes } from '../limits/lanes.js';
import { Problem } from '../problems/problem.js';
import { classifyFailure, isUnavailable, sqlState } from './failures.js';
import { isPooled, sessionSettings } from './session.js';
import { Transaction } from './transaction.js';

type Work<T> = (transaction: Transaction) => Promise<T>;

interface Asker {
  tenantId: string;
  deadline: Deadline;
}

const DISK_FULL = '53100';

/** The one way to a connection. Whatever happens, it is back or closed by the deadline. */
export class Database {
  /** When PostgreSQL last had no room for a write, which no read-only probe would show. */
  lastFullAt: number = -Infinity;

  private readonly pooled = new WeakMap<pg.Client, boolean>();
  private readonly slots: Lanes;
  private readonly lanes: Lanes;

  constructor(
    readonly dataSource: DataSource,
    private readonly settings: Settings,
  ) {
    // Two connections stay free of tenants' work, for authentication, replays and readiness.
    const slots = Math.max(1, settings.databasePoolSize - 2);
    this.slots = new Lanes(slots);
    this.lanes = new Lanes(Math.min(3, Math.ceil(slots / 2)));
  }

  /** Commits if `work` returns, and rolls back if it throws. */
  transaction<T>(work: Work<T>, deadline: Deadline = this.defaultDeadline()): Promise<T> {
    return this.borrow(true, work, deadline);
  }

  /** For work whose statements each stand alone, which spares it BEGIN and COMMIT. */
  autocommit<T>(work: Work<T>, deadline: Deadline = this.defaultDeadline()): Promise<T> {
    return this.borrow(false, work, deadline);
  }

  /** Runs `task` when its lane's turn comes. A lane holds few slots, so none starves the others. */
  inTurn<T>(lane: string, task: () => Promise<T>): Promise<T> {
    return this.lanes.run(lane, () => this.slots.run('all', task));
  }

  /** Runs a request's work in its tenant's turn, or gives up at the request's deadline. */
  async forCaller<T>(caller: Asker, work: Work<T>, { atomic = false } = {}): Promise<T> {
    const turn = this.inTurn(caller.tenantId, async () => ({
      value: await this.borrow(atomic, work, caller.deadline),
    }));
    const finished = await until(caller.deadline, turn);
    if (!finished) throw Problem.timedOut();
    return finished.value;
  }

  private async borrow<T>(atomic: boolean, work: Work<T>, deadline: Deadline): Promise<T> {
    const runner = this.dataSource.createQueryRunner();
    const connection = await connect(runner, deadline);
    // A silent server enforces no timeout. Closing the socket fails whatever waits for it.
    const cut = (): void => void connection.connection.stream.destroy();
    const timer = setTimeout(cut, Math.ceil(msUntil(deadline)));
    let transaction: Transaction | undefined;
    try {
      const pooled = this.pooled.get(connection) ?? (await this.setUp(connection));
      transaction = new Transaction(runner, connection, pooled);
      if (atomic || pooled) await transaction.begin();
      if (pooled) await runner.query(sessionSettings(this.settings, 'LOCAL'));
      const result = await work(transaction);
      await transaction.commit();
      return result;
    } catch (thrown) {
      const error = thrown instanceof TypeORMError ? classifyFailure(thrown) : thrown;
      if (sqlState(error) === DISK_FULL) this.lastFullAt = performance.now();
      // release() does not roll back, and the next borrower must not inherit a transaction.
      if (isUnavailable(error) || !(await transaction?.rollBack())) {
        void connection.end();
        cut();
      }
      throw error;
    } finally {
      clearTimeout(timer);
      await runner.release();
    }
  }

  private async setUp(connection: pg.Client): Promise<boolean> {
    try {
      const pooled = await isPooled(connection);
      if (!pooled) await connection.query(sessionSettings(this.settings, 'SESSION'));
      this.pooled.set(connection, pooled);
      return pooled;
    } catch (error) {
      throw classifyFailure(error);
    }
  }

  private defaultDeadline(): Deadline {
    return after(this.settings.requestTimeoutMs);
  }
}

async function connect(runner: QueryRunner, deadline: Deadline): Promise<pg.Client> {
  if (msUntil(deadline) === 0) throw Problem.timedOut();
  const connecting = runner.connect() as Promise<pg.Client>;
  const connection = await until(deadline, connecting).catch((error: unknown) => {
    throw classifyFailure(error);
  });
  if (connection) return connection;
  connecting.then(() => runner.release()).catch(() => undefined);
  throw Problem.timedOut();
}
