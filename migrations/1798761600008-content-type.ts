import type { MigrationInterface, QueryRunner } from 'typeorm';

export class ContentType1798761600008 implements MigrationInterface {
  readonly tables: string[] = [];
  readonly alters: string[] = ['idempotency_keys'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE idempotency_keys ADD content_type text');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE idempotency_keys DROP content_type');
  }
}
