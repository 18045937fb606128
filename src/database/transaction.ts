import type { EntityManager, QueryRunner } from 'typeorm';
import type { Connection } from './connection.js';
import { classifyFailure } from './failures.js';

/**
 * Only values that cannot fail to serialise. pg skips a statement whose value does, and a COMMIT
 * that was sent behind it would then commit the rest.
 */
type Parameter = string | number | boolean | null | readonly string[];

const statementNames = new Map<string, string>();

/** One TypeORM transaction. Stores take it as their first argument and have no other way in. */
export class Transaction {
  private begun: Promise<void> | undefined;
  private ended = false;
  /** The first thing that went wrong. Later statements only report that the transaction aborted. */
  private failure: Error | undefined;

  constructor(
    private readonly runner: QueryRunner,
    private readonly connection: Connection,
  ) {}

  /** For repositories. */
  get manager(): EntityManager {
    return this.runner.manager;
  }

  /**
   * Sends a statement at once, without waiting for earlier ones; PostgreSQL runs them in order.
   * It is planned once per connection, so `text` must be a constant.
   */
  async query<Row>(text: string, values: Parameter[] = []): Promise<Row[]> {
    if (this.ended) throw new Error('A statement was sent after its transaction had ended');
    // Behind a pooler, a prepared statement would be left behind on some server session.
    const name = this.connection.pooled ? undefined : nameOf(text);
    const rows = await this.watch(this.connection.rows<Row>(name, text, values));
    await this.begun;
    return rows;
  }

  /** With `readsFirst`, BEGIN shares a round trip with the first statements, which write nothing. */
  async begin(readsFirst: boolean): Promise<void> {
    const sent = this.connection.nextSend();
    this.begun = this.watch(this.runner.startTransaction());
    await (readsFirst ? Promise.race([sent, this.begun]) : this.begun);
  }

  /** Commits. `lastStatement`, already sent, shares the round trip and must succeed too. */
  async commitWith<T>(lastStatement: Promise<T>): Promise<T> {
    const [result] = await Promise.all([lastStatement, this.commit()]);
    return result;
  }

  async commit(): Promise<void> {
    this.ended = true;
    if (!this.runner.isTransactionActive) return;
    // The COMMIT of an aborted transaction rolls back and reports success.
    if (this.failure || this.connection.getTransactionStatus() === 'E') {
      throw this.failure ?? new Error('A failed statement was ignored; nothing was committed');
    }
    await this.watch(this.runner.commitTransaction());
  }

  /** Gives `false` if the connection may still be inside the transaction. */
  async rollBack(): Promise<boolean> {
    this.ended = true;
    try {
      if (this.runner.isTransactionActive) await this.runner.rollbackTransaction();
      return true;
    } catch {
      return false;
    }
  }

  private watch<T>(step: Promise<T>): Promise<T> {
    return step.catch((error: unknown) => {
      throw (this.failure ??= classifyFailure(error));
    });
  }
}

function nameOf(text: string): string {
  if (!statementNames.has(text)) statementNames.set(text, `order_once_${statementNames.size}`);
  return statementNames.get(text) as string;
}
