import type { MigrationInterface, QueryRunner } from 'typeorm';

const PERSONAL = Object.entries({
  orders: ['details', 'lines', 'cancel_reason'],
  order_versions: ['details', 'lines'],
  acknowledgements: ['reason'],
  replaced_acknowledgements: ['reason'],
  delivery_attempts: ['answer'],
}).flatMap(([table, columns]) => columns.map((column) => ({ table, column })));

const setStatistics = (target: number): string =>
  PERSONAL.map(
    ({ table, column }) => `ALTER TABLE ${table} ALTER ${column} SET STATISTICS ${target};`,
  ).join('\n');

// ANALYZE never removes what it has gathered. Before PostgreSQL 18, only a superuser can.
const CLEAR_STATISTICS = `
  DO $$ BEGIN
    IF current_setting('server_version_num')::integer >= 180000 THEN
      ${PERSONAL.map(({ table, column }) => `PERFORM pg_clear_attribute_stats(current_schema(), '${table}', '${column}', false);`).join('\n')}
    ELSIF has_table_privilege('pg_statistic', 'DELETE') THEN
      DELETE FROM pg_statistic USING pg_attribute WHERE (starelid, staattnum) = (attrelid, attnum)
        AND (attrelid, attname) IN (${PERSONAL.map(({ table, column }) => `('${table}'::regclass, '${column}')`).join()});
    END IF;
  END $$`;

export class PersonalData1798761600014 implements MigrationInterface {
  readonly tables: string[] = [];
  readonly alters: string[] = [...new Set(PERSONAL.map(({ table }) => table))];

  /**
   * The planner's statistics are samples of values, which outlive an erasure. And a dump that names lz4
   * does not restore on a server without it, so sessions now choose it where it is there.
   */
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE orders ALTER lines SET COMPRESSION DEFAULT;
      ${setStatistics(0)}
      ${CLEAR_STATISTICS}`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(setStatistics(-1));
  }
}
