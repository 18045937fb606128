import { QueryFailedError } from 'typeorm';
import { IdempotencyError, unavailable } from '../errors.js';

// By SQLSTATE: connection, read-only, idle timeout, resources, cancellation and shutdown, I/O.
const OUTAGE = /^(08|25006|25P03|53|57|58)/;

/** The code of an error from PostgreSQL, however it has been wrapped. */
export function sqlState(error: unknown): string | undefined {
  if (error instanceof QueryFailedError) return sqlState(error.driverError);
  if (error instanceof IdempotencyError) return sqlState(error.cause);
  const { severity, code } = (error ?? {}) as { severity?: string; code?: string };
  return error instanceof Error && severity ? code : undefined;
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof IdempotencyError && error.code === 'UNAVAILABLE';
}

/** Whether the fault is the database's, rather than the statement's or the handler's. */
export function isOutage(error: unknown): boolean {
  return isUnavailable(error) || OUTAGE.test(sqlState(error) ?? '');
}

export function outage(cause: unknown): Error {
  if (isUnavailable(cause)) return cause as Error;
  return unavailable('The database is unavailable or did not answer in time.', cause);
}
