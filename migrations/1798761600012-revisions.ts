import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Revisions1798761600012 implements MigrationInterface {
  readonly tables: string[] = ['orders'];
  readonly alters: string[] = ['orders', 'events'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE orders
        ADD revision jsonb,              -- a channel's counter, or its time of change
        ADD revision_fingerprint bytea;  -- of the content that came with it
      ALTER TABLE events ADD revision jsonb;
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE events DROP revision;
      ALTER TABLE orders DROP revision, DROP revision_fingerprint;
    `);
  }
}
