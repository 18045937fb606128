import type { MigrationInterface, QueryRunner } from 'typeorm';
import { OrderIndexes1798761600005 } from './1798761600005-order-indexes.js';

// Control characters, the no-break space, and Unicode's Default_Ignorable_Code_Point.
const INVISIBLE = String.raw`E'[\\x01-\\x1f\\x7f-\\xa0\\xad\\x34f\\x61c\\x115f\\x1160\\x17b4\\x17b5\\x180b-\\x180f\\x200b-\\x200f\\x202a-\\x202e\\x2060-\\x206f\\x3164\\xfe00-\\xfe0f\\xfeff\\xffa0\\xfff0-\\xfff8\\x1bca0-\\x1bca3\\x1d173-\\x1d17a\\xe0000-\\xe0fff]'`;

const EMAIL = `details #>> '{customer,email}'`;
const name = (id: string, field: string, plain: string = `(${field})`): Name => ({
  id,
  field,
  plain,
});

interface Name {
  id: string;
  field: string;
  plain: string;
}

const [PO, CUSTOMER, ADDRESS] = [
  name('po_number', `details ->> 'poNumber'`),
  name('customer', `details #>> '{customer,externalId}'`),
  name(
    'email',
    EMAIL,
    `lower(btrim(regexp_replace(${EMAIL}, ${INVISIBLE}, '', 'g')) COLLATE "und-x-icu")`,
  ),
];

/** Names are in an index as a hash, which keeps personal data out of its pages and its statistics. */
function byNames(table: string, names: Name[], ...more: string[]): [string, string] {
  const columns = [
    'tenant_id',
    `hashtext(${names.map(({ plain }) => plain).join(` || '/' || `)})`,
    ...more,
  ];
  const present = names.map(({ field }) => `${field} IS NOT NULL`).join(' AND ');
  return [
    `${table}_by_${names.map(({ id }) => id).join('_')}`,
    `${table} (${columns.join()}) WHERE ${present}`,
  ];
}

const CANCELLATION = `(coalesce(cancel_ack_outcome, 'none'))`;

// As in orders_newest.
const GROUP = `(cancelled_at IS NULL), (CASE WHEN ack_version = version THEN ack_outcome ELSE 'none' END),
  (details ? 'placedAt'), created_at, id, (coalesce(details ->> 'placedAt', '')) COLLATE "C"`;

const INDEXES = Object.fromEntries([
  ...[[PO], [CUSTOMER], [ADDRESS], [PO, CUSTOMER], [PO, ADDRESS], [CUSTOMER, ADDRESS]].map(
    (names) => byNames('orders', names, GROUP, CANCELLATION),
  ),
  byNames('order_versions', [CUSTOMER]),
  byNames('order_versions', [ADDRESS]),
  [
    'orders_cancelled',
    `orders (tenant_id, ${CANCELLATION}, ${GROUP}) WHERE cancelled_at IS NOT NULL`,
  ],
  [
    'acknowledgements_reference',
    `acknowledgements (tenant_id, reference COLLATE "C") WHERE reference IS NOT NULL`,
  ],
]) as Record<string, string>;

const REPLACED = ['orders_po_number', 'orders_customer_id', 'orders_customer_email'];

export class FilterIndexes1798761600013 implements MigrationInterface {
  readonly tables: string[] = [];
  readonly alters: string[] = ['orders'];
  readonly indexes: { name: string; on: string }[] = Object.entries(INDEXES).map(([name, on]) => {
    return { name, on };
  });

  /** Only release 0.1.0 read `orders_listing`. */
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`DROP INDEX ${REPLACED.join()}, orders_listing`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP INDEX ${Object.keys(INDEXES).join()};
      CREATE INDEX orders_listing ON orders (tenant_id, status, created_at, id) WHERE status IS NOT NULL`);
    for (const { name, on } of new OrderIndexes1798761600005().indexes) {
      if (REPLACED.includes(name)) await runner.query(`CREATE INDEX ${name} ON ${on}`);
    }
  }
}
