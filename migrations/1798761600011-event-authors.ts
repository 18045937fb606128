import type { MigrationInterface, QueryRunner } from 'typeorm';

export class EventAuthors1798761600011 implements MigrationInterface {
  readonly tables: string[] = ['events'];
  readonly alters: string[] = ['events'];

  /** Both are NULL where they are not known. The key of `order.created` is in its order's row. */
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE events ADD idempotency_key text, ADD api_key_id text');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE events DROP idempotency_key, DROP api_key_id');
  }
}
