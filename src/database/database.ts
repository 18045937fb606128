import { TypeORMError, type DataSource, type QueryRunner } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { after, msUntil, until, type Deadline } from '../limits/deadline.js';
import { Lanes } from '../limits/lanes.js';
import { Problem } from '../problems/problem.js';
import type { Connection } from './connection.js';
import { classifyFailure, isUnavailable, sqlState } from './failures.js';
import { sessionSettings, setUpSession } from './session.js';
import { Transaction } from './transaction.js';

type Work<T> = (transaction: Transaction) => Promise<T>;

interface Options {
  /** By default, REQUEST_TIMEOUT_MS from now. */
  deadline?: Deadline;
  /** The work's statements each stand alone, which spares it BEGIN and COMMIT. */
  autocommit?: boolean;
  /** The work writes nothing until its first statements have been answered. */
  readsFirst?: boolean;
}

const DISK_FULL = '53100';

/** The one way to a connection. Whatever happens, it is back or closed by the deadline. */
export class Database {
  /** When PostgreSQL last had no room for a write, which no read-only probe would show. */
  lastFullAt: number = -Infinity;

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
  async transaction<T>(work: Work<T>, options: Options = {}): Promise<T> {
    const { deadline = after(this.settings.requestTimeoutMs), autocommit, readsFirst } = options;
    const runner = this.dataSource.createQueryRunner();
    const connection = await connect(runner, deadline);
    const transaction = new Transaction(runner, connection);
    // A silent server enforces no timeout, so this side does too.
    const timer = setTimeout(() => connection.cut(), Math.ceil(msUntil(deadline)));
    try {
      const pooled = connection.pooled ?? (await setUpSession(connection, this.settings));
      if (pooled || !autocommit) await transaction.begin(readsFirst ?? false);
      if (pooled) await runner.query(sessionSettings(this.settings, 'LOCAL'));
      const result = await work(transaction);
      await transaction.commit();
      return result;
    } catch (thrown) {
      const error = thrown instanceof TypeORMError ? classifyFailure(thrown) : thrown;
      if (sqlState(error) === DISK_FULL) this.lastFullAt = performance.now();
      // release() does not roll back, and the next borrower must not inherit a transaction.
      if (isUnavailable(error) || !(await transaction.rollBack())) connection.cut();
      throw error;
    } finally {
      clearTimeout(timer);
      await runner.release();
    }
  }

  autocommit<T>(work: Work<T>, deadline?: Deadline): Promise<T> {
    return this.transaction(work, { deadline, autocommit: true });
  }

  /** Whether work is waiting because every slot is taken. */
  get saturated(): boolean {
    return this.slots.hasQueue('all');
  }

  /** Runs `task` when its lane's turn comes. A lane holds few slots, so none starves the others. */
  inTurn<T>(lane: string, task: () => Promise<T>): Promise<T> {
    return this.lanes.run(lane, () => this.slots.run('all', task));
  }

  /** Runs a request's reads in its tenant's turn, or gives up at the request's deadline. */
  async forCaller<T>(
    { tenantId, deadline }: { tenantId: string; deadline: Deadline },
    work: Work<T>,
    options: Options = { autocommit: true },
  ): Promise<T> {
    const turn = this.inTurn(tenantId, async () => ({
      value: await this.transaction(work, { ...options, deadline }),
    }));
    const finished = await until(deadline, turn);
    if (!finished) throw Problem.timedOut();
    return finished.value;
  }
}

async function connect(runner: QueryRunner, deadline: Deadline): Promise<Connection> {
  if (msUntil(deadline) === 0) throw Problem.timedOut();
  const connecting = runner.connect() as Promise<Connection>;
  const connection = await until(deadline, connecting).catch((error: unknown) => {
    throw classifyFailure(error);
  });
  if (connection) return connection;
  connecting.then(() => runner.release()).catch(() => undefined);
  throw Problem.timedOut();
}
