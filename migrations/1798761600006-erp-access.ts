import type { MigrationInterface, QueryRunner } from 'typeorm';

// NOT VALID spares a scan under the lock. Every row met the constraint that this one replaces.
const states = (list: string): string => `
  DROP CONSTRAINT deliveries_state, ADD CONSTRAINT deliveries_state CHECK (
    state IN (${list}) AND (state = 'completed') = (completed_at IS NOT NULL)) NOT VALID`;

export class ErpAccess1798761600006 implements MigrationInterface {
  readonly tables: string[] = ['erps', 'former_erps'];
  readonly alters: string[] = ['erps', 'deliveries', 'delivery_attempts'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      -- Where the deliveries of a removed ERP ended.
      CREATE TABLE former_erps (
        tenant_id uuid PRIMARY KEY,
        position  bigint NOT NULL
      );

      ALTER TABLE erps
        ADD headers jsonb NOT NULL DEFAULT '{}',
        ADD old_secrets jsonb NOT NULL DEFAULT '{}',  -- each with the time until which it signs too
        ADD news_paused_until timestamptz NOT NULL DEFAULT '-infinity';

      ALTER TABLE deliveries
        ADD unbooked boolean NOT NULL DEFAULT false,  -- dismissed, and the ERP is known not to have it
        ${states(`'pending', 'completed', 'rejected', 'unresolved', 'dismissed'`)};

      ALTER TABLE delivery_attempts ADD answer text;  -- the start of a failing one; '' once erased
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP TABLE former_erps;
      ALTER TABLE erps DROP headers, DROP old_secrets, DROP news_paused_until;
      UPDATE deliveries SET state = 'rejected' WHERE state = 'dismissed';
      ALTER TABLE deliveries DROP unbooked,
        ${states(`'pending', 'completed', 'rejected', 'unresolved'`)};
      ALTER TABLE delivery_attempts DROP answer;
    `);
  }
}
