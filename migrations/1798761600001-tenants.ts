import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Tenants1798761600001 implements MigrationInterface {
  readonly tables: string[] = ['api_keys', 'tenants'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE tenants (
        id         uuid PRIMARY KEY,
        name       text NOT NULL,
        created_at timestamptz NOT NULL DEFAULT now()
      );
      CREATE UNIQUE INDEX tenants_name ON tenants (lower(name));

      CREATE TABLE api_keys (
        id           text PRIMARY KEY,  -- the public part of the key
        tenant_id    uuid NOT NULL CONSTRAINT api_keys_tenant REFERENCES tenants,
        hash         bytea NOT NULL,    -- SHA-256 of the whole key, which is never stored
        token_secret bytea NOT NULL,    -- signs the order tokens that this key issues
        permissions  text[] NOT NULL,
        created_at   timestamptz NOT NULL DEFAULT now(),
        revoked_at   timestamptz
      );
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE api_keys, tenants');
  }
}
