import { setTimeout as sleep } from 'node:timers/promises';
import { MigrationExecutor, type Migration, type QueryRunner } from 'typeorm';
import { after, msUntil } from '../core/deadline.js';
import type { Database } from '../core/postgres/database.js';
import { sqlState } from '../core/postgres/failures.js';

export interface MigrationStatus {
  name: string;
  /** `unknown` was applied by a newer release. This one keeps running beside it. */
  state: 'applied' | 'pending' | 'unknown';
}

const TIME_LIMIT_MS = 3_600_000;
const LOCK_NOT_AVAILABLE = '55P03';

export function migrationStatus(database: Database): Promise<MigrationStatus[]> {
  return database.autocommit(async ({ manager }) => {
    const executor = new MigrationExecutor(database.dataSource, manager.queryRunner);
    const applied = (await executor.getExecutedMigrations()).map(({ name }) => name).toReversed();
    const pending = await executor.getPendingMigrations();
    return [
      ...applied.map((name): MigrationStatus => {
        return { name, state: instanceOf(database, name) ? 'applied' : 'unknown' };
      }),
      ...pending.map(({ name }): MigrationStatus => ({ name, state: 'pending' })),
    ];
  });
}

/** Applies each pending migration in a transaction of its own, and returns their names. */
export async function migrate(database: Database): Promise<string[]> {
  const applied: string[] = [];
  for (;;) {
    const migration = await alone(database, async (executor) => {
      const [next] = await executor.getPendingMigrations();
      return next && executor.executeMigration(next);
    });
    if (!migration) return applied;
    applied.push(migration.name);
  }
}

/** Undoes the last migration, and returns its name. */
export function revert(database: Database, force: boolean): Promise<string> {
  return alone(database, async (executor, runner) => {
    const [last] = await executor.getExecutedMigrations();
    if (!last) throw new Error('No migration has been applied');
    const migration = instanceOf(database, last.name);
    if (!migration)
      throw new Error(`${last.name} is from a newer release; revert it with that one`);

    for (const table of force ? [] : migration.tables) {
      // Locked first, or a row could arrive between the look and the drop.
      await runner.query(`LOCK TABLE ${table}`);
      const rows = (await runner.query(`SELECT FROM ${table} LIMIT 1`)) as unknown[];
      if (rows.length > 0) {
        throw new Error(`Reverting ${last.name} destroys the rows of ${table}; that needs --force`);
      }
    }
    await migration.down(runner);
    await executor.deleteMigration(last);
    return last.name;
  });
}

/** Every migration lists the `tables` whose rows its `down` destroys. */
type Revertible = NonNullable<Migration['instance']> & { tables: string[] };

function instanceOf(database: Database, name: string): Revertible | undefined {
  const { migrations } = database.dataSource;
  return migrations.find((each) => each.constructor.name === name) as Revertible | undefined;
}

/** TypeORM takes no lock of its own. This one lasts a transaction, so it holds behind a pooler. */
async function alone<T>(
  database: Database,
  step: (executor: MigrationExecutor, runner: QueryRunner) => Promise<T>,
): Promise<T> {
  const deadline = after(TIME_LIMIT_MS);
  try {
    return await database.transaction(
      async (transaction) => {
        const runner = transaction.manager.queryRunner as QueryRunner;
        // DDL that waits for a lock makes every order wait behind it, so it gives up soon.
        await runner.query(`SET LOCAL lock_timeout = '1s'; SET LOCAL statement_timeout = 0;
                          SET LOCAL enable_seqscan = on; SET LOCAL enable_sort = on`);
        const tryLock = `SELECT WHERE pg_try_advisory_xact_lock(hashtextextended('migrate', 0))`;
        while ((await transaction.query(tryLock)).length === 0) await sleep(100);
        return step(new MigrationExecutor(database.dataSource, runner), runner);
      },
      { deadline },
    );
  } catch (error) {
    if (sqlState(error) === LOCK_NOT_AVAILABLE) {
      throw new Error('Gave up on a table lock rather than block orders; run the command again');
    }
    throw msUntil(deadline) === 0
      ? new Error('The migration did not finish within an hour')
      : error;
  }
}
