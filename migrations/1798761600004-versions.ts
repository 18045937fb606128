import type { MigrationInterface, QueryRunner } from 'typeorm';

const LINES = `
  SELECT tenant_id, id AS order_id, number::integer AS line_number, currency,
         line ->> 'sku' AS sku, line ->> 'name' AS name, line ->> 'unit' AS unit,
         (line ->> 'quantity')::numeric AS quantity,
         (line ->> 'unitPrice')::numeric AS unit_price,
         (line ->> 'discount')::numeric AS discount,
         (line ->> 'total')::numeric AS total`;
const OF_ORDERS =
  'FROM orders, jsonb_array_elements(lines) WITH ORDINALITY AS each_line (line, number)';

// Every new column is empty or has a constant default, so no table is rewritten or scanned, and what
// an earlier release inserts is right as it stands.
export class Versions1798761600004 implements MigrationInterface {
  readonly tables: string[] = ['order_versions', 'acknowledgements'];
  readonly alters: string[] = ['orders', 'events'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      -- What each amendment replaced. The current version is the row of orders.
      CREATE TABLE order_versions (
        tenant_id   uuid NOT NULL,
        order_id    uuid NOT NULL,
        version     integer NOT NULL,
        fingerprint bytea NOT NULL,
        total       numeric NOT NULL,
        lines       jsonb NOT NULL,
        details     jsonb NOT NULL,
        bytes       integer NOT NULL,
        PRIMARY KEY (tenant_id, order_id, version)
      );

      -- Every word of the ERP's. A version has two at most: rejected, and then accepted.
      CREATE TABLE acknowledgements (
        tenant_id   uuid NOT NULL,
        order_id    uuid NOT NULL,
        version     integer NOT NULL,
        outcome     text COLLATE "C" NOT NULL,
        reference   text,
        reason      text,
        fingerprint bytea NOT NULL,  -- recognises a retry, even once the reason is erased
        recorded_at timestamptz NOT NULL,
        PRIMARY KEY (tenant_id, order_id, version, outcome),
        CONSTRAINT acknowledgements_outcome CHECK (outcome IN ('accepted', 'rejected'))
      );

      ALTER TABLE orders
        ADD version integer NOT NULL DEFAULT 1,
        ADD amended_fingerprint bytea,  -- of the current version, unless that is the first
        ADD ack_version integer,        -- these two name the last acknowledgement
        ADD ack_outcome text COLLATE "C";

      -- With these an event says what its order was like, and still holds no copy of it.
      ALTER TABLE events
        ADD version integer NOT NULL DEFAULT 1,
        ADD ack_version integer,
        ADD ack_outcome text COLLATE "C",
        ADD cancelled boolean NOT NULL DEFAULT false,
        ADD occurred_at timestamptz;  -- if empty, when its order was created or cancelled

      CREATE OR REPLACE VIEW order_lines AS ${LINES},
        version, line ->> 'externalId' AS external_id,
        (line ->> 'taxRate')::numeric AS tax_rate, (line ->> 'tax')::numeric AS tax
      ${OF_ORDERS};
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP VIEW order_lines;
      CREATE VIEW order_lines AS ${LINES} ${OF_ORDERS};
      ALTER TABLE orders DROP version, DROP amended_fingerprint, DROP ack_version, DROP ack_outcome;
      ALTER TABLE events
        DROP version, DROP ack_version, DROP ack_outcome, DROP cancelled, DROP occurred_at;
      DROP TABLE acknowledgements, order_versions;
    `);
  }
}
