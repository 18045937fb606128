// The entry for the order service, which runs its attempts in sets. It loads without Nest, is not in
// the manual, and may change in any release.
import type { Answer, Attempt } from './attempt.js';
import type { AnyRequest } from './options.js';
import type { Pool } from './postgres/pool.js';

export { bodyOf, jsonOf, keyName, scopeName } from './attempt.js';
export type { Answer, Attempt, Result, ScopedKey } from './attempt.js';
export { after, endsBy, msUntil, within, type Deadline } from './deadline.js';
export { DEFAULTS, isOff, isSchedule, RANGES } from './defaults.js';
export { IdempotencyError, timedOut } from './errors.js';
export { keyOfRequest } from './http/key-header.js';
export { fingerprintOf } from './keys/fingerprint.js';
export { expiryAfter, insertAnswers, readAnswers, tryLock } from './keys/key-store.js';
export { checkKey, isKey, KEY_PATTERN, KEY_RULE } from './keys/key.js';
export { lookUp, type KeyState } from './keys/look-up.js';
export { countExpiredKeys, purge, type Expiry } from './keys/purge.js';
export { backendKeyOf } from './postgres/cancel.js';
export type { Connection } from './postgres/connection.js';
export { classifyOwn, isUnavailable, outage, sqlState } from './postgres/failures.js';
export { hideFromPublicApi } from './postgres/hide-tables.js';
export { Pool } from './postgres/pool.js';
export { applySettings } from './postgres/settings.js';
export { confirmed, IN_DOUBT, WAIT_FOR_STANDBY } from './postgres/standby.js';
export { Attempts, keepTrying } from './waiting/attempts.js';
export { Lines, type Ahead } from './waiting/lines.js';
export { Shares, type GiveBack } from './waiting/shares.js';

/** Makes a request's attempt. `callRoute` runs the route's pipes and method, outside any transaction. */
export type AttemptMaker = (
  request: AnyRequest,
  key: string,
  callRoute: () => Promise<unknown>,
) => Promise<Attempt>;

/** The one seam: an app's own way of running attempts, given as the module's option `extension`. */
export interface Extension {
  /** The app's own work takes its share of the connections here too. */
  pool: Pool;
  maxPending: number;
  /** Gives nothing for an operation whose route is an ordinary handler. */
  makerOf(operation: string): AttemptMaker | undefined;
  onAnswer(request: AnyRequest, operation: string, key: string | undefined, answer: Answer): void;
  /** Called on the schedule, in place of the module's own purge. */
  purge(mayGoOn: () => boolean): Promise<void>;
}
