import { isKeyHeld, readAnswers } from './key-store.js';
import { bodyOf, type ScopedKey } from './operation.js';
import type { Transaction } from './postgres/transaction.js';

export type KeyState =
  | { state: 'pending' | 'absent' }
  | { state: 'completed'; status: number; response: unknown; expiresAt: string | null };

/** What became of a key. It changes nothing, and takes no lock that an attempt could meet. */
export async function lookUp(
  transaction: Transaction,
  scoped: ScopedKey,
  queued: boolean,
): Promise<KeyState> {
  // In this order, an attempt that commits in between is seen by one of the two.
  const pending = queued || (await isKeyHeld(transaction, scoped));
  const [answer] = await readAnswers(transaction, [scoped]);
  if (!answer) return { state: pending ? 'pending' : 'absent' };
  const { status, expiresAt } = answer;
  return { state: 'completed', status, response: bodyOf(answer), expiresAt };
}
