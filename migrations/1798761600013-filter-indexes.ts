import type { MigrationInterface, QueryRunner } from 'typeorm';
import { OrderIndexes1798761600005 } from './1798761600005-order-indexes.js';

// Control characters, the no-break space, and Unicode's Default_Ignorable_Code_Point.
const INVISIBLE = String.raw`E'[\\x01-\\x1f\\x7f-\\xa0\\xad\\x34f\\x61c\\x115f\\x1160\\x17b4\\x17b5\\x180b-\\x180f\\x200b-\\x200f\\x202a-\\x202e\\x2060-\\x206f\\x3164\\xfe00-\\xfe0f\\xfeff\\xffa0\\xfff0-\\xfff8\\x1bca0-\\x1bca3\\x1d173-\\x1d17a\\xe0000-\\xe0fff]'`;

const exact = (text: string): string => `hashtext(${text})`;
const email = (text: string): string =>
  exact(`lower(btrim(regexp_replace(${text}, ${INVISIBLE}, '', 'g')) COLLATE "und-x-icu")`);

const NAMES = Object.entries({
  po_number: { field: `details ->> 'poNumber'`, hash: exact },
  customer: { field: `details #>> '{customer,externalId}'`, hash: exact },
  email: { field: `details #>> '{customer,email}'`, hash: email },
});

const CANCELLATION = `(coalesce(cancel_ack_outcome, 'none'))`;

// As in orders_newest.
const GROUP = `(cancelled_at IS NULL), (CASE WHEN ack_version = version THEN ack_outcome ELSE 'none' END),
  (details ? 'placedAt'), created_at, id, (coalesce(details ->> 'placedAt', '')) COLLATE "C"`;

// Each ends with what the other filters ask for, so that a pair is decided in the index. Names are in
// them as hashes, which keeps personal data out of their pages and their statistics.
const INDEXES = Object.fromEntries([
  ...NAMES.map(([name, { field, hash }]) => {
    const others = NAMES.filter(([other]) => other !== name).map(([, other]) =>
      other.hash(`coalesce(${other.field}, '')`),
    );
    const columns = [hash(field), GROUP, CANCELLATION, ...others].join();
    return [`orders_by_${name}`, `orders (tenant_id, ${columns}) WHERE ${field} IS NOT NULL`];
  }),
  ...NAMES.slice(1).map(([name, { field, hash }]) => [
    `order_versions_by_${name}`,
    `order_versions (tenant_id, ${hash(field)}) WHERE ${field} IS NOT NULL`,
  ]),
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
