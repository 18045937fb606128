import type { ExecutionContext } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Answer } from '../attempt.js';
import type { AttemptMaker } from '../extension.js';
import type { AnyRequest } from '../options.js';
import type { Scope } from '../transaction/scope.js';

export interface RouteOptions {
  /** What must be the same in a retry. By default the path parameters, the query and the body. */
  fingerprint?: (request: AnyRequest) => unknown;
}

/** What `@Idempotent` says of a route. */
export interface Route extends RouteOptions {
  operation: string;
}

export const ROUTE: unique symbol = Symbol('IdempotentRoute');

/** What the guard and the two interceptors tell each other about one request. It is the scope of the app's interceptors. */
export interface Exchange extends Scope {
  route: Route;
  key: string;
  /** Set if the app runs this route's attempts its own way. */
  maker: AttemptMaker | undefined;
  /** Set while the handler runs. */
  handling?: { manager: EntityManager };
  /** What the app's interceptors make of the handler's value. */
  body?: Promise<unknown>;
  /** Set once the response is to be the key's answer, and not what those interceptors give. */
  answer?: Promise<Answer> | undefined;
  /** Fails the request without waiting for those interceptors. */
  fail?: (error: unknown) => void;
}

const EXCHANGE = Symbol('IdempotentExchange');

type Carrier = { [EXCHANGE]?: Exchange };

export function beginExchange(context: ExecutionContext, exchange: Exchange): void {
  context.switchToHttp().getRequest<Carrier>()[EXCHANGE] = exchange;
}

export function exchangeOf(context: ExecutionContext): Exchange | undefined {
  return context.switchToHttp().getRequest<Carrier | undefined>()?.[EXCHANGE];
}
