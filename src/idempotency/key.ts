import { parseItem } from 'structured-headers';
import { isKey, KEY_PATTERN, KEY_RULE } from '../client/intent.js';
import type { Request } from '../http/request.js';
import type { Rule } from '../input/field.js';
import { Problem } from '../problems/problem.js';

/** A key in a body or a query, where it stands exactly as it is, never quoted. */
export const idempotencyKey: Rule = {
  schema: { type: 'string', pattern: KEY_PATTERN.source },
  normalise: (value) => value,
  fault: (value) => (isKey(value) ? undefined : `must be ${KEY_RULE}`),
  keepsBlank: true,
};

export function checkKey(key: unknown): string {
  if (isKey(key)) return key;
  throw key === undefined || key === null
    ? new Problem('IDEMPOTENCY_KEY_REQUIRED', 'This operation needs an Idempotency-Key.')
    : new Problem('IDEMPOTENCY_KEY_INVALID', `An Idempotency-Key is ${KEY_RULE}.`);
}

/** The header holds the key bare, or as an RFC 9651 string. */
export function keyOfRequest(request: Request): string {
  const header = request.headers['idempotency-key'] as string | undefined;
  // Node joins repeated headers with a comma, which would pass for one new key.
  if (header?.includes(',') && request.headersDistinct['idempotency-key']?.length !== 1) {
    throw new Problem('IDEMPOTENCY_KEY_INVALID', 'Send one Idempotency-Key header, not several.');
  }
  return checkKey(header?.startsWith('"') ? unquote(header) : header);
}

function unquote(header: string): unknown {
  try {
    return parseItem(header)[0];
  } catch {
    throw new Problem('IDEMPOTENCY_KEY_INVALID', 'A quoted Idempotency-Key is an RFC 9651 string.');
  }
}
