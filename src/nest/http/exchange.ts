import type { ExecutionContext } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Answer, Operation } from '../../sets/operation.js';
import type { AnyRequest } from '../options.js';

export interface RouteOptions {
  /** What must be the same in a retry. By default the path parameters, the query and the body. */
  fingerprint?: (request: AnyRequest) => unknown;
}

/** What `@Idempotent` says of a route. */
export interface Route extends RouteOptions {
  operation: Operation;
}

export const ROUTE: unique symbol = Symbol('IdempotentRoute');

/** What the guard and the two interceptors tell each other about one request. */
export interface Exchange {
  route: Route;
  key: string;
  /** Set while the handler runs. */
  manager?: EntityManager;
  /** What the app's interceptors make of the handler's value. */
  body?: Promise<unknown>;
  /** Set once the response is to be the key's answer, and not what those interceptors give. */
  answer?: Promise<Answer>;
}

const EXCHANGE = Symbol('IdempotentExchange');

type Carrier = { [EXCHANGE]?: Exchange };

export function beginExchange(context: ExecutionContext, exchange: Exchange): void {
  context.switchToHttp().getRequest<Carrier>()[EXCHANGE] = exchange;
}

export function exchangeOf(context: ExecutionContext): Exchange | undefined {
  return context.switchToHttp().getRequest<Carrier | undefined>()?.[EXCHANGE];
}
