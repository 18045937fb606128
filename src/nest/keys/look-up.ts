import { isKeyHeld, readAnswers } from './key-store.js';
import { bodyOf, type Result, type ScopedKey } from '../../sets/operation.js';
import { confirmed } from '../postgres/standby.js';
import type { Transaction } from '../../database/transaction.js';

export type KeyState =
  | { state: 'pending' | 'absent' }
  | { state: 'completed'; status: number; response: unknown; expiresAt: string | null };

/** What a key did, from an operation's own tables, once its saved answer has expired. */
export type Recall = (transaction: Transaction, scoped: ScopedKey) => Promise<Result | undefined>;

type LookUpKey = ScopedKey & { operation: { recall?: Recall } };

/** What became of a key. It changes nothing, and takes no lock that an attempt could meet. */
export function lookUp(
  transaction: Transaction,
  scoped: LookUpKey,
  queued: boolean = false,
): Promise<KeyState> {
  const read = (): Promise<KeyState> => stateOf(transaction, scoped, queued);
  return confirmed(transaction, read, ({ state }) => state === 'completed');
}

async function stateOf(
  transaction: Transaction,
  scoped: LookUpKey,
  queued: boolean,
): Promise<KeyState> {
  // In this order, an attempt that commits in between is seen by one of the two.
  const pending = queued || (await isKeyHeld(transaction, scoped));
  const [answer] = await readAnswers(transaction, [scoped]);
  if (answer) {
    const { status, expiresAt } = answer;
    return { state: 'completed', status, response: bodyOf(answer), expiresAt };
  }
  if (pending) return { state: 'pending' };

  const recalled = await scoped.operation.recall?.(transaction, scoped);
  if (!recalled) return { state: 'absent' };
  return { state: 'completed', status: recalled.status, response: recalled.body, expiresAt: null };
}
