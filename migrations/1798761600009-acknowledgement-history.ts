import type { MigrationInterface, QueryRunner } from 'typeorm';

export class AcknowledgementHistory1798761600009 implements MigrationInterface {
  readonly tables: string[] = ['acknowledgements'];
  readonly alters: string[] = ['orders', 'events', 'acknowledgements'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      -- What a correction took out of acknowledgements, which has one row for a version and an outcome.
      CREATE TABLE replaced_acknowledgements (
        tenant_id       uuid NOT NULL,
        order_id        uuid NOT NULL,
        version         integer NOT NULL,
        outcome         text COLLATE "C" NOT NULL,
        replaced_after  integer NOT NULL,  -- this many acknowledgements of its order
        reference       text,
        reason          text,
        fingerprint     bytea NOT NULL,
        idempotency_key text,
        recorded_at     timestamptz NOT NULL,
        PRIMARY KEY (tenant_id, order_id, version, outcome, replaced_after)
      );

      -- Empty if it came in a delivery's answer, and NULL where it was not kept.
      ALTER TABLE acknowledgements ADD idempotency_key text;

      -- Names the acknowledgement of the cancellation, which is stored as that of version 0.
      ALTER TABLE orders ADD cancel_ack_outcome text COLLATE "C";
      ALTER TABLE events ADD cancel_ack_outcome text COLLATE "C";
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE events DROP cancel_ack_outcome;
      ALTER TABLE orders DROP cancel_ack_outcome;
      ALTER TABLE acknowledgements DROP idempotency_key;
      DROP TABLE replaced_acknowledgements;
    `);
  }
}
