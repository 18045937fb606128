import type { Transaction } from '../database/transaction.js';
import { CUSTOMER_FILTERS } from './list-orders.js';

/** The ids of the orders that name a customer in any version. */
export async function findOrdersOfCustomer(
  transaction: Transaction,
  tenantId: string,
  name: keyof typeof CUSTOMER_FILTERS,
  value: string,
): Promise<string[]> {
  const { field, as } = CUSTOMER_FILTERS[name];
  const matches = `tenant_id = $1 AND ${field} IS NOT NULL AND ${as(field)} = ${as('$2::text')}`;
  const rows = await transaction.query<{ id: string }>(
    `SELECT id FROM orders WHERE ${matches} UNION SELECT order_id FROM order_versions WHERE ${matches}`,
    [tenantId, value],
  );
  return rows.map(({ id }) => id);
}
