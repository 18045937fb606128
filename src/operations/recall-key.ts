import { lookUp, type KeyState } from '../core/look-up.js';
import type { Transaction } from '../core/postgres/transaction.js';
import type { ServiceOperation } from './operation.js';

/** What became of a key, even if it has expired. */
export async function recallKey(
  transaction: Transaction,
  scoped: { tenantId: string; operation: ServiceOperation; key: string },
  queued: boolean = false,
): Promise<KeyState> {
  const found = await lookUp(transaction, scoped, queued);
  if (found.state !== 'absent') return found;
  const recalled = await scoped.operation.recall?.(transaction, scoped.tenantId, scoped.key);
  if (!recalled) return found;
  return { state: 'completed', status: recalled.status, response: recalled.body, expiresAt: null };
}
