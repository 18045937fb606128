import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Deliveries1798761600003 implements MigrationInterface {
  readonly tables: string[] = ['delivery_attempts', 'deliveries', 'erps'];

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE erps (
        tenant_id     uuid PRIMARY KEY CONSTRAINT erps_tenant REFERENCES tenants,
        url           text NOT NULL,
        secret        text NOT NULL,
        position      bigint NOT NULL,  -- events up to here in the feed have a delivery
        failing_since timestamptz,      -- nothing has got through since then
        paused_until  timestamptz NOT NULL DEFAULT '-infinity'
      );

      CREATE TABLE deliveries (
        tenant_id         uuid NOT NULL,
        id                uuid NOT NULL,  -- the event's id, and the key that the ERP sees
        order_id          uuid NOT NULL,
        type              text COLLATE "C" NOT NULL,
        after_id          uuid,           -- the delivery that must complete first
        state             text COLLATE "C" NOT NULL DEFAULT 'pending',
        attempts          integer NOT NULL DEFAULT 0,
        budget_attempts   integer NOT NULL DEFAULT 0,  -- since the last manual retry
        budget_started_at timestamptz,
        due_at            timestamptz NOT NULL DEFAULT now(),  -- during an attempt, its lease's end
        created_at        timestamptz NOT NULL DEFAULT now(),
        completed_at      timestamptz,
        PRIMARY KEY (tenant_id, id),
        CONSTRAINT deliveries_state CHECK (
          state IN ('pending', 'completed', 'rejected', 'unresolved')
          AND (state = 'completed') = (completed_at IS NOT NULL))
      );
      CREATE INDEX deliveries_due ON deliveries (tenant_id, state, due_at) WHERE state IS NOT NULL;
      CREATE INDEX deliveries_completed ON deliveries (completed_at) WHERE completed_at IS NOT NULL;

      -- Written before the call, so that one whose instance died is on record too.
      CREATE TABLE delivery_attempts (
        tenant_id   uuid NOT NULL,
        delivery_id uuid NOT NULL,
        number      integer NOT NULL,
        request_id  uuid NOT NULL,
        started_at  timestamptz NOT NULL DEFAULT now(),
        result      text,
        PRIMARY KEY (tenant_id, delivery_id, number),
        CONSTRAINT delivery_attempts_delivery FOREIGN KEY (tenant_id, delivery_id)
          REFERENCES deliveries ON DELETE CASCADE
      );
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE delivery_attempts, deliveries, erps');
  }
}
