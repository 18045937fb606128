import type { Transaction } from '../database/transaction.js';
import { isKeyHeld, readSaved } from './key-store.js';
import type { ScopedKey } from './operation.js';

export type KeyState =
  | { state: 'pending' | 'absent' }
  | { state: 'completed'; status: number; response: object; expiresAt: string | null };

/** What became of a key. It changes nothing, and takes no lock that an attempt could meet. */
export async function lookUp(
  transaction: Transaction,
  scoped: ScopedKey,
  queued: boolean = false,
): Promise<KeyState> {
  // In this order, an attempt that commits in between is seen by one of the two.
  const pending = queued || (await isKeyHeld(transaction, scoped));
  const [saved] = await readSaved(transaction, [scoped]);
  if (saved) {
    const { status, body, expiresAt } = saved;
    return { state: 'completed', status, response: JSON.parse(body) as object, expiresAt };
  }
  if (pending) return { state: 'pending' };

  const recalled = await scoped.operation.recall?.(transaction, scoped.tenantId, scoped.key);
  if (!recalled) return { state: 'absent' };
  return { state: 'completed', status: recalled.status, response: recalled.body, expiresAt: null };
}
