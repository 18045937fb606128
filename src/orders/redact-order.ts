import type { Transaction } from '../core/postgres/transaction.js';
import { OrderRow } from './order.entity.js';
import { orderNotFound } from './receipt.js';

/**
 * Erases every field in which personal data is expected. Events and deliveries read the order from
 * this row and receipts hold none, so that is everywhere. What recognises a retry stays.
 */
export async function redactOrder(
  { manager }: Transaction,
  tenantId: string,
  id: string,
): Promise<void> {
  const { affected } = await manager.update(
    OrderRow,
    { tenantId, id },
    {
      details: () => `details - '{customer,shippingAddress,billingAddress,note,metadata}'::text[]`,
      lines: () => `(SELECT jsonb_agg(line - 'metadata' ORDER BY place)
                     FROM jsonb_array_elements(lines) WITH ORDINALITY AS each_line (line, place))`,
      cancelReason: null,
      redactedAt: () => 'coalesce(redacted_at, now())',
    },
  );
  if (!affected) throw orderNotFound();
}
