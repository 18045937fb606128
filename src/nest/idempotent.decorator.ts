import { applyDecorators, createParamDecorator, SetMetadata } from '@nestjs/common';
import { UseGuards, UseInterceptors, type ExecutionContext } from '@nestjs/common';
import { RESPONSE_PASSTHROUGH_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { checkOperationName } from './attempt.js';
import { exchangeOf, ROUTE, type Route, type RouteOptions } from './http/exchange.js';
import { IdempotencyGuard } from './idempotency.guard.js';
import { IdempotencyInterceptor } from './idempotency.interceptor.js';

/** Makes a route take effect once per tenant and `Idempotency-Key`. `name` is stored with its keys. */
export function Idempotent(name: string, options: RouteOptions = {}): MethodDecorator {
  const route: Route = { ...options, operation: checkOperationName(name) };
  return applyDecorators(
    refuseOwnResponse,
    SetMetadata(ROUTE, route),
    UseGuards(IdempotencyGuard),
    UseInterceptors(IdempotencyInterceptor),
  );
}

/** The `EntityManager` of the transaction that holds the key. What it writes commits with the key. */
export const CurrentTransaction: () => ParameterDecorator = createParamDecorator(
  (_: unknown, context: ExecutionContext): unknown => {
    const manager = exchangeOf(context)?.handling?.manager;
    if (manager) return manager;
    throw new Error('@CurrentTransaction() needs @Idempotent() on its route');
  },
);

/** The request's `Idempotency-Key`, without quotes. */
export const CurrentKey: () => ParameterDecorator = createParamDecorator(
  (_: unknown, context: ExecutionContext): unknown => exchangeOf(context)?.key,
);

/** Such a handler would report a success before its commit. */
const refuseOwnResponse: MethodDecorator = ({ constructor }, name) => {
  const args = (Reflect.getMetadata(ROUTE_ARGS_METADATA, constructor, name) ?? {}) as object;
  const kinds = Object.keys(args).map((arg) => Number(arg.split(':')[0]));
  const responds = kinds.includes(RouteParamtypes.RESPONSE) || kinds.includes(RouteParamtypes.NEXT);
  if (responds && !Reflect.getMetadata(RESPONSE_PASSTHROUGH_METADATA, constructor, name)) {
    throw new TypeError(
      `${constructor.name}.${String(name)} must return its answer; use @Res({ passthrough: true })`,
    );
  }
};
