import pg from 'pg';
import { QueryFailedError } from 'typeorm';
import { Problem } from '../problems/problem.js';

// By SQLSTATE: connection, read-only, idle timeout, login, no such database, resources, lock
// timeout, cancellation and shutdown, I/O.
const UNAVAILABLE = /^(08|25006|25P03|28|3D000|53|55P03|57|58)/;

/**
 * Sorts an error from the driver. A statement that PostgreSQL refused stays a `pg.DatabaseError`.
 * All else is 503: a lost connection and an exhausted pool come with no code to go by.
 */
export function classifyFailure(error: unknown): Error {
  const cause: unknown = error instanceof QueryFailedError ? error.driverError : error;
  if (cause instanceof pg.DatabaseError && !UNAVAILABLE.test(cause.code ?? '')) return cause;
  return Problem.unavailable('The database is unavailable or did not answer in time.', cause);
}

export function isUnavailable(error: unknown): error is Problem {
  return error instanceof Problem && error.code === 'UNAVAILABLE';
}

export function sqlState(error: unknown): string | undefined {
  const cause = error instanceof Problem ? error.cause : error;
  return cause instanceof pg.DatabaseError ? cause.code : undefined;
}
