import type { IncomingMessage } from 'node:http';
import { parseItem } from 'structured-headers';
import { IdempotencyError } from '../core/errors.js';
import { checkKey } from '../core/key.js';

/** Fastify keeps Node's request in `raw`. */
type Request = Pick<IncomingMessage, 'headers'> &
  Partial<Pick<IncomingMessage, 'headersDistinct'>> & { raw?: Request };

/** The header holds the key bare, or as an RFC 9651 string. */
export function keyOfRequest(request: Request): string {
  const header = request.headers['idempotency-key'] as string | undefined;
  // Node joins repeated headers with a comma, which would pass for one new key.
  const each =
    header?.includes(',') && (request.raw ?? request).headersDistinct?.['idempotency-key'];
  if (each && each.length > 1) throw invalid('Send one Idempotency-Key header, not several.');
  return checkKey(header?.startsWith('"') ? unquote(header) : header);
}

function unquote(header: string): unknown {
  try {
    return parseItem(header)[0];
  } catch {
    throw invalid('A quoted Idempotency-Key is an RFC 9651 string.');
  }
}

function invalid(message: string): IdempotencyError {
  return new IdempotencyError('IDEMPOTENCY_KEY_INVALID', message);
}
