import type pg from 'pg';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import { classifyOwn } from '../nest/postgres/failures.js';
import { hasEnded, type Session } from '../nest/postgres/connection.js';
import type { Parameter } from './train.js';

const ENDS_TRANSACTION = /^\s*(COMMIT|END|ABORT|ROLLBACK(?!\s+((WORK|TRANSACTION)\s+)?TO\b))\b/i;

/** One TypeORM transaction. Stores take it as their first argument and have no other way in. */
export class Transaction {
  /** `ending` is for TypeORM and its subscribers, before and after their COMMIT or ROLLBACK. */
  private state: 'open' | 'ending' | 'closed' = 'open';
  private ownRunner: QueryRunner | undefined;
  private begun: Promise<unknown> | undefined;
  private hurried = false;
  /** The first thing that went wrong. Later statements only report that the transaction aborted. */
  private failure: unknown;

  constructor(
    readonly dataSource: DataSource,
    private readonly session: Session,
  ) {}

  /** For repositories. */
  get manager(): EntityManager {
    return this.runner.manager;
  }

  get isOpen(): boolean {
    return this.state === 'open';
  }

  /**
   * Sends a statement without waiting for earlier ones; PostgreSQL runs them in order. It may be
   * planned once per connection, so `text` must be a constant.
   */
  async query<Row>(text: string, values: Parameter[] = [], prepare = true): Promise<Row[]> {
    if (!this.isOpen) throw hasEnded();
    const { rows } = await this.watch(this.session.sendOwn(text, values, prepare));
    await this.begun;
    return rows as Row[];
  }

  /** The same, for a statement that would scan its table if it was planned while that was empty. */
  probe<Row>(text: string, values?: Parameter[]): Promise<Row[]> {
    return this.query(text, values, this.session.keepsToIndexes);
  }

  /** The same, for a write that nothing waits for. It travels with what follows, or fails that. */
  write(text: string, values: Parameter[]): void {
    this.query(text, values).catch(() => undefined);
  }

  /** With `readsFirst`, BEGIN shares a round trip with the first statements, which write nothing. */
  async begin(settings: string[], readsFirst: boolean): Promise<void> {
    this.hurried = readsFirst && this.session.pipelines;
    await this.runner.startTransaction();
    const sent = settings.map((each) => this.watch(this.session.sendOwn(each, [], true)));
    this.begun = Promise.all([this.begun, ...sent]);
    if (this.hurried) this.begun.catch(() => undefined);
    else await this.begun;
  }

  /** Commits. `lastStatement`, already sent, shares the round trip and must succeed too. */
  async commitWith<T>(lastStatement: Promise<T>): Promise<T> {
    lastStatement.catch(() => undefined);
    await this.commit();
    return lastStatement;
  }

  async commit(): Promise<void> {
    await this.end((runner) => runner.commitTransaction()).catch((error: unknown) => {
      // TypeORM wraps what it is given, which would hide that the cause is an outage.
      throw this.failure ?? error;
    });
    // TypeORM has then released a savepoint instead.
    if (this.isActive) throw new Error('A handler returned while a nested transaction was open');
  }

  /** Gives `false` if the connection is lost, or may still be inside the transaction. */
  async rollBack(): Promise<boolean> {
    try {
      while (this.isActive) await this.end((runner) => runner.rollbackTransaction());
      return !this.session.lost;
    } catch {
      return false;
    }
  }

  private get isActive(): boolean {
    return this.ownRunner?.isTransactionActive ?? false;
  }

  private async end(how: (runner: QueryRunner) => Promise<void>): Promise<void> {
    try {
      this.state = 'ending';
      if (this.isActive) await how(this.runner);
    } finally {
      this.state = 'closed';
    }
  }

  /** TypeORM's own runner, whose every statement comes by `forward` on its way to the session. */
  private get runner(): QueryRunner {
    const connection = { query: this.forward.bind(this) };
    return (this.ownRunner ??= Object.assign(this.dataSource.createQueryRunner(), {
      connect: () => Promise.resolve(connection),
    }));
  }

  private forward(statement: string | pg.Submittable, values?: unknown[]): unknown {
    if (this.state === 'closed') throw hasEnded();
    if (typeof statement !== 'string') return this.session.submit(statement);
    if (ENDS_TRANSACTION.test(statement)) return this.sendEnd(statement);
    if (!this.hurried || statement !== 'START TRANSACTION')
      return this.session.send(statement, values);
    this.begun = this.watch(this.session.sendOwn(statement, [], false));
    this.begun.catch(() => undefined);
    return undefined;
  }

  private async sendEnd(statement: string): Promise<pg.QueryResult> {
    if (this.isOpen) {
      throw new Error('A handler must not end its transaction: return to commit, or throw');
    }
    this.state = 'closed';
    const result = await this.session.sendOwn(statement, [], false);
    this.state = 'ending';
    // The COMMIT of an aborted transaction rolls back, and reports success.
    if (result.command === statement) return result;
    throw new Error('A failed statement was ignored; nothing was committed');
  }

  private watch<T>(step: Promise<T>): Promise<T> {
    return step.catch((error: unknown) => {
      throw (this.failure ??= classifyOwn(error));
    });
  }
}
