import type { Transaction } from '../database/transaction.js';
import type { InputClass } from '../input/field.js';
import type { Deadline } from '../limits/deadline.js';
import type { ProblemCode } from '../problems/problem.js';
import type { Permission } from '../tenants/api-key.entity.js';

/** The definition of an idempotent operation. `@Idempotent(definition)` attaches it to a route. */
export interface Operation<Input extends object = object, Command = unknown> {
  /** Stored with every key, so it never changes. */
  name: string;
  permission: Permission;
  input: InputClass<Input>;
  /** The refusals of its own, for OpenAPI. */
  problems: ProblemCode[];
  /** The log field for the id at the end of a result's location. */
  logIdAs: string;
  /**
   * Lets concurrent requests of one tenant share a transaction. The handler must then refuse before
   * it writes, and have no effect outside the transaction, since it may be run a second time.
   */
  sharesTransaction?: boolean;
  /** May refuse, but not by the clock or the database: a retry must fare as the first attempt did. */
  prepare(input: Input, params: Record<string, string>): Prepared<Command>;
  /** What a key did, from the operation's own tables, once its saved result has expired. */
  recall?(transaction: Transaction, tenantId: string, key: string): Promise<Result | undefined>;
}

export interface Prepared<Command> {
  /** What the fingerprint covers. */
  content: unknown;
  /** What the handler gets. */
  command: Command;
  /** What it acts on, if other keys could act on the same. Those take turns. */
  subject?: string | undefined;
}

/** A success. A handler refuses by throwing a `Problem`, and nothing is saved then. */
export interface Result {
  status: number;
  location: string;
  /** Free of personal data, because it is stored apart from the order. */
  body: object;
}

export interface ScopedKey {
  tenantId: string;
  operation: Operation;
  key: string;
}

/** One try at an intent: a request, or an item of a batch. */
export interface Attempt<Command = unknown> extends ScopedKey {
  fingerprint: string;
  command: Command;
  subject: string | undefined;
  bytes: number;
  deadline: Deadline;
}

export type Handler = (transaction: Transaction) => Promise<Result>;

export interface SavedResult {
  fingerprint: string;
  status: number;
  location: string;
  /** The exact text that was first sent. */
  body: string;
  expiresAt: string;
}

export interface Answer {
  saved: SavedResult;
  replayed: boolean;
}

/** A transaction and a queue each serve one scope. */
export const scopeOf = ({ tenantId, operation }: ScopedKey): string =>
  `${tenantId}/${operation.name}`;

export const keyName = (scoped: ScopedKey): string => `${scopeOf(scoped)}/key/${scoped.key}`;

export const subjectName = (attempt: Attempt): string | undefined =>
  attempt.subject && `${scopeOf(attempt)}/subject/${attempt.subject}`;
