import type { DataSource, MigrationInterface, QueryRunner } from 'typeorm';
import { hideFromPublicApi } from '../postgres/hide-tables.js';

/** The table's name for SQL, in the DataSource's `schema` if it has one. */
export function keyTable({ driver }: DataSource): string {
  const { schema } = driver.options as { schema?: string };
  return schema ? `${driver.escape(schema)}.idempotency_keys` : 'idempotency_keys';
}

class IdempotencyKeys1798761600000 implements MigrationInterface {
  readonly name: string = 'IdempotencyKeys1798761600000';

  async up(runner: QueryRunner): Promise<void> {
    const table = keyTable(runner.connection);
    await runner.query(`
      -- A row is a success that committed. An attempt in progress or a failed one has none.
      CREATE TABLE ${table} (
        tenant_id   uuid NOT NULL,
        operation   text COLLATE "C" NOT NULL,
        key         text COLLATE "C" NOT NULL,
        fingerprint bytea NOT NULL,
        status      smallint NOT NULL,
        location    text NOT NULL,
        body        text NOT NULL,  -- not jsonb, which would reorder it
        expires_at  timestamptz NOT NULL,
        PRIMARY KEY (tenant_id, operation, key)
      );
      CREATE INDEX idempotency_keys_expiry ON ${table} (expires_at)`);
    await hideFromPublicApi(runner, [table]);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`DROP TABLE ${keyTable(runner.connection)}`);
  }
}

/** For the `migrations` of an app's DataSource. */
export const idempotencyMigrations: (new () => MigrationInterface)[] = [
  IdempotencyKeys1798761600000,
];

export async function checkKeyTable(dataSource: DataSource): Promise<void> {
  // By the catalogue, so that a lock on the table does not hold up the start.
  const found = await dataSource.query<unknown[]>(
    `SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = 'fingerprint'`,
    [keyTable(dataSource)],
  );
  if (found.length > 0) return;
  throw new Error(
    'The table idempotency_keys is missing. Add idempotencyMigrations to the migrations of the ' +
      'DataSource, and run them.',
  );
}
