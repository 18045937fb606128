import type { MigrationInterface, QueryRunner } from 'typeorm';

// A dump that is restored has another server's identifier, another name, or other object ids.
const HOME = `concat_ws('/', (pg_control_system()).system_identifier, current_database(), 'tenants'::regclass::oid)`;

const INDEXES = {
  events_changes: `events (tenant_id, order_id, serial) WHERE type IN ('order.amended', 'order.cancelled')`,
  events_acknowledged: `events (tenant_id, order_id, serial) WHERE type = 'order.acknowledged'`,
};

const ofOrder = (alias: string): string => `
  events AS ${alias} LEFT JOIN deliveries AS other ON (other.tenant_id, other.id) = (${alias}.tenant_id, ${alias}.id)
  WHERE (${alias}.tenant_id, ${alias}.order_id) = (own.tenant_id, own.order_id)`;

export class DeliveryOrder1798761600010 implements MigrationInterface {
  readonly tables: string[] = [];
  readonly alters: string[] = ['erps', 'deliveries'];
  readonly indexes: { name: string; on: string }[] = Object.entries(INDEXES).map(([name, on]) => {
    return { name, on };
  });

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE erps
        ADD backfill_at timestamptz,  -- of the last "erp set --from-start"
        ADD home text NOT NULL DEFAULT ${HOME};  -- the database in which it was set or resumed
      ALTER TABLE former_erps ADD backfill_at timestamptz;

      ALTER TABLE deliveries ADD out_until timestamptz;  -- while a call is out, its lease's end
      CREATE INDEX deliveries_out ON deliveries (tenant_id, order_id, out_until) WHERE out_until IS NOT NULL;

      UPDATE deliveries SET out_until = due_at WHERE state = 'pending' AND attempts > 0 AND due_at > now()
        AND (SELECT result IS NULL FROM delivery_attempts
             WHERE (tenant_id, delivery_id, number) = (deliveries.tenant_id, deliveries.id, attempts));

      -- One that a later event has overtaken would now overwrite that. A later event with no delivery,
      -- behind the ERP's place in the feed, has been completed and purged.
      UPDATE deliveries SET state = 'dismissed' FROM events AS own
      WHERE (own.tenant_id, own.order_id, own.id) = (deliveries.tenant_id, deliveries.order_id, deliveries.id)
        AND state IN ('pending', 'unresolved', 'rejected') AND EXISTS (
          SELECT FROM ${ofOrder('later')} AND later.serial > own.serial
            AND later.type IN ('order.amended', 'order.cancelled')
            AND later.position <= (SELECT position FROM erps WHERE tenant_id = own.tenant_id
                                   UNION ALL SELECT position FROM former_erps WHERE tenant_id = own.tenant_id)
            AND (other.id IS NULL OR other.state = 'completed'));

      -- A cancellation was left unsent if every version was refused, though a call before that
      -- refusal may have been booked.
      UPDATE deliveries SET state = 'pending', due_at = now() FROM events AS own
      WHERE (own.tenant_id, own.order_id, own.id) = (deliveries.tenant_id, deliveries.order_id, deliveries.id)
        AND state = 'dismissed' AND deliveries.type = 'order.cancelled' AND attempts = 0 AND (
          SELECT bool_and(other.unbooked IS TRUE) AND bool_or(EXISTS (
            SELECT FROM delivery_attempts WHERE (tenant_id, delivery_id) = (other.tenant_id, other.id)
              AND (result IN ('HTTP 400', 'HTTP 413', 'HTTP 422')) IS NOT TRUE))
          FROM ${ofOrder('earlier')} AND earlier.serial < own.serial
            AND earlier.type <> 'order.acknowledged');
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP INDEX ${Object.keys(INDEXES).join()};
      UPDATE deliveries SET due_at = now() WHERE due_at = 'infinity';
      ALTER TABLE deliveries DROP out_until;
      ALTER TABLE former_erps DROP backfill_at;
      ALTER TABLE erps DROP backfill_at, DROP home;
    `);
  }
}
