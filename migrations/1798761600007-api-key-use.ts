import type { MigrationInterface, QueryRunner } from 'typeorm';

export class ApiKeyUse1798761600007 implements MigrationInterface {
  readonly tables: string[] = [];
  readonly alters: string[] = ['api_keys'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE api_keys ADD name text, ADD last_used_at timestamptz');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE api_keys DROP name, DROP last_used_at');
  }
}
