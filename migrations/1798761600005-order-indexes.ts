import type { MigrationInterface, QueryRunner } from 'typeorm';

const byValue = (value: string): string =>
  `orders (tenant_id, (${value}) COLLATE "C", created_at, id) WHERE ${value} IS NOT NULL`;

const byPeriod = (length: number): string =>
  `orders (tenant_id, left(details ->> 'placedAt', ${length}) COLLATE "C", created_at)
   WHERE details ->> 'placedAt' IS NOT NULL`;

// They are on expressions, so that they cover what an earlier release writes too.
const FOR_FILTERS = {
  orders_customer_email: `orders (
      tenant_id, lower((details #>> '{customer,email}') COLLATE "und-x-icu") COLLATE "C", created_at, id
    ) WHERE details #>> '{customer,email}' IS NOT NULL`,
  orders_customer_id: byValue(`details #>> '{customer,externalId}'`),
  orders_po_number: byValue(`details ->> 'poNumber'`),
  orders_placed: `orders (tenant_id, (details ->> 'placedAt') COLLATE "C")
    WHERE details ->> 'placedAt' IS NOT NULL`,
  orders_placed_month: byPeriod(7),
  orders_placed_day: byPeriod(10),
  // The WHERE, true as it always is, keeps this from queries that it was not made for.
  orders_newest: `orders (
      tenant_id, (cancelled_at IS NULL),
      (CASE WHEN ack_version = version THEN ack_outcome ELSE 'none' END), (details ? 'placedAt'),
      created_at, id, (coalesce(details ->> 'placedAt', '')) COLLATE "C"
    ) WHERE version > 0`,
};

export class OrderIndexes1798761600005 implements MigrationInterface {
  readonly tables: string[] = ['order_versions', 'acknowledgements'];
  readonly alters: string[] = ['events'];
  readonly indexes: { name: string; on: string; unique?: boolean }[] = [
    ...Object.entries(FOR_FILTERS).map(([name, on]) => ({ name, on })),
    { name: 'events_next_key', on: 'events (tenant_id, order_id, id)', unique: true },
  ];

  /** An order may now have several events of one type. */
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE events DROP CONSTRAINT events_pkey,
        ADD CONSTRAINT events_pkey PRIMARY KEY USING INDEX events_next_key`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP INDEX ${Object.keys(FOR_FILTERS).join()};
      DELETE FROM deliveries WHERE type = 'order.amended';
      DELETE FROM events WHERE type IN ('order.amended', 'order.acknowledged');
      ALTER TABLE events DROP CONSTRAINT events_pkey, ADD PRIMARY KEY (tenant_id, order_id, type)`);
  }
}
