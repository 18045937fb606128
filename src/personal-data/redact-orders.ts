import type { Transaction } from '../database/transaction.js';
import { OrderRow } from './order.entity.js';
import { LineInput, OrderInput } from './order.input.js';
import { orderNotFound } from './receipt.js';
import {
  AcknowledgementRow,
  OrderVersionRow,
  ReplacedAcknowledgementRow,
} from './version.entity.js';
import { eachWithoutPersonal, withoutPersonal } from './without-personal.js';

const ERASED = {
  details: (): string => withoutPersonal(OrderInput, 'details'),
  lines: (): string => eachWithoutPersonal(LineInput, 'lines'),
};

/**
 * Erases every field that is declared personal, and the reasons. Events and deliveries read the order from
 * these rows and receipts hold none, so that is everywhere. What recognises a retry stays.
 */
export async function redactOrder(
  { manager }: Transaction,
  tenantId: string,
  id: string,
): Promise<void> {
  // The order comes first. Its row's lock keeps out an amendment, which would copy a version.
  const { affected } = await manager.update(
    OrderRow,
    { tenantId, id },
    { ...ERASED, cancelReason: null, redactedAt: () => 'coalesce(redacted_at, now())' },
  );
  if (!affected) throw orderNotFound();
  await manager.update(OrderVersionRow, { tenantId, orderId: id }, ERASED);
  for (const table of [AcknowledgementRow, ReplacedAcknowledgementRow]) {
    await manager.update(table, { tenantId, orderId: id }, { reason: null });
  }
}
