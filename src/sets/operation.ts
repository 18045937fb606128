import type { Deadline } from '../nest/deadline.js';
import type { Transaction } from '../database/transaction.js';

/** Something that takes effect once per tenant and key. */
export interface Operation<Command = unknown, Found = unknown> {
  /** Stored with every key, so it never changes. */
  name: string;
  /** Gives each attempt a transaction to itself. Otherwise those of a tenant gather into sets. */
  alone?: boolean;
  /**
   * Finds what `handle` must know, and changes nothing. What it sends at once shares the claim's
   * round trip, and runs behind its locks. If the claim fails, what it finds is dropped.
   */
  read?(transaction: Transaction, attempts: Attempt<Command>[]): Promise<Found>;
  /**
   * Called once per transaction, with attempts of one tenant whose keys and subjects all differ.
   * It gives one verdict for each, and writes only for those that get a result. If it throws, all
   * rolls back, and a set is run again in halves.
   */
  handle(
    transaction: Transaction,
    attempts: Attempt<Command>[],
    found: Found,
  ): Verdict[] | Promise<Verdict[]>;
}

export interface ScopedKey {
  /** A UUID. */
  tenantId: string;
  operation: { name: string };
  key: string;
}

/** An intent, as far as it is known without the database. */
export interface Intent<Command = unknown> {
  /** What the fingerprint covers. */
  content: unknown;
  /** What the handler gets. */
  command: Command;
  /** What it acts on, if other keys could act on the same. Those take turns. */
  subject?: string | undefined;
}

/** One try at an intent: a request, a message, or an item of a batch. */
export interface Attempt<Command = unknown> extends ScopedKey, Omit<Intent<Command>, 'content'> {
  operation: Operation<Command>;
  fingerprint: string;
  /** The size of the content. */
  bytes: number;
  deadline: Deadline;
  /** Whether it has held its key. An answer that is saved from then on may be its own. */
  claimed: boolean;
}

/** A success, which is saved under its key. */
export interface Result {
  status: number;
  location: string;
  body: unknown;
}

/** A success, a refusal, or "try again": another transaction is changing the subject. */
export type Verdict = Result | Error | 'subject in use';

/** A result that has been saved and committed. */
export interface Answer extends Omit<Result, 'body'> {
  /** The result's body as JSON, or empty if it had none. */
  json: string;
  fingerprint: string;
  expiresAt: string;
  /** Whether an earlier attempt saved it. */
  replayed: boolean;
}

export const bodyOf = ({ json }: Answer): unknown => (json ? JSON.parse(json) : undefined);

// Instances of different releases lock the same names, so these never change.

export const scopeName = ({ tenantId, operation }: ScopedKey): string =>
  `${tenantId}/${operation.name}`;

export const keyName = (scoped: ScopedKey): string => `${scopeName(scoped)}/key/${scoped.key}`;

export const subjectName = (attempt: Attempt): string | undefined =>
  attempt.subject && `${scopeName(attempt)}/subject/${attempt.subject}`;

/** A slash would let the names above mean two things. */
export function checkOperationName(name: string): string {
  if (typeof name === 'string' && /^[\w.:-]{1,100}$/.test(name)) return name;
  throw new TypeError("An operation's name is 1 to 100 letters, digits and _ . : -");
}
