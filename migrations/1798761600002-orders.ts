import type { MigrationInterface, QueryRunner } from 'typeorm';

// These tables have no foreign key to tenants: it would lock the tenant's row for every order.
// Tenants are never deleted, and each tenant_id comes from a row of api_keys, which has one.
export class Orders1798761600002 implements MigrationInterface {
  readonly tables: string[] = ['idempotency_keys', 'orders', 'events'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      -- A row is a success that committed. An attempt in progress or a failed one has none.
      CREATE TABLE idempotency_keys (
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
      CREATE INDEX idempotency_keys_expiry ON idempotency_keys (expires_at);

      CREATE TABLE orders (
        tenant_id       uuid NOT NULL,
        id              uuid NOT NULL,
        -- These three outlive the saved response, so that a late retry still finds its order.
        external_id     text COLLATE "C",
        idempotency_key text COLLATE "C" NOT NULL,
        fingerprint     bytea NOT NULL,
        status          text COLLATE "C" NOT NULL,
        currency        text NOT NULL,
        total           numeric NOT NULL,
        lines           jsonb NOT NULL,
        details         jsonb NOT NULL,    -- the rest of the priced order
        bytes           integer NOT NULL,  -- about its size as JSON, to cut pages without reading it
        created_at      timestamptz NOT NULL,
        cancelled_at    timestamptz,
        cancel_reason   text,
        redacted_at     timestamptz,
        PRIMARY KEY (tenant_id, id),
        CONSTRAINT orders_total CHECK (total >= 0),
        CONSTRAINT orders_status CHECK (
          status = CASE WHEN cancelled_at IS NULL THEN 'received' ELSE 'cancelled' END)
      );
      -- Each WHERE, true as it may always be, keeps its index from queries that it was not made for.
      CREATE UNIQUE INDEX orders_external_id ON orders (tenant_id, external_id)
        WHERE external_id IS NOT NULL;
      CREATE UNIQUE INDEX orders_intent ON orders (tenant_id, idempotency_key, fingerprint)
        WHERE idempotency_key IS NOT NULL;
      CREATE INDEX orders_listing ON orders (tenant_id, status, created_at, id)
        WHERE status IS NOT NULL;

      CREATE VIEW order_lines AS
        SELECT tenant_id, id AS order_id, number::integer AS line_number, currency,
               line ->> 'sku' AS sku, line ->> 'name' AS name, line ->> 'unit' AS unit,
               (line ->> 'quantity')::numeric AS quantity,
               (line ->> 'unitPrice')::numeric AS unit_price,
               (line ->> 'discount')::numeric AS discount,
               (line ->> 'total')::numeric AS total
        FROM orders, jsonb_array_elements(lines) WITH ORDINALITY AS each_line (line, number);

      -- An event holds no copy of its order, so personal data has one home.
      CREATE TABLE events (
        tenant_id uuid NOT NULL,
        order_id  uuid NOT NULL,
        type      text COLLATE "C" NOT NULL,
        id        uuid NOT NULL,
        serial    bigint GENERATED ALWAYS AS IDENTITY,  -- order of writing, not of committing
        position  bigint,                               -- place in the feed, given after commit
        PRIMARY KEY (tenant_id, order_id, type)
      );
      CREATE INDEX events_unnumbered ON events (tenant_id, serial) WHERE position IS NULL;
      CREATE UNIQUE INDEX events_feed ON events (tenant_id, position) WHERE position IS NOT NULL;

      -- The default, pglz, takes longer to compress a large order than to store it.
      DO $$ BEGIN
        ALTER TABLE orders ALTER lines SET COMPRESSION lz4;
      EXCEPTION WHEN feature_not_supported THEN NULL;
      END $$;
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP VIEW order_lines; DROP TABLE events, orders, idempotency_keys');
  }
}
