import { Inject, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { HttpAdapterHost, Reflector } from '@nestjs/core';
import { beginExchange, ROUTE, type Route } from './http/exchange.js';
import { keyOfRequest } from './http/key-header.js';
import { toHttp } from './http/to-http.js';
import { CONFIGURATION, type Configuration } from './options.js';

/** The last of a route's guards. It lets in only a request that has a well-formed key. */
@Injectable()
export class IdempotencyGuard implements CanActivate {
  constructor(
    private readonly reflector: Reflector,
    private readonly host: HttpAdapterHost,
    @Inject(CONFIGURATION) private readonly options: Configuration,
  ) {}

  canActivate(context: ExecutionContext): boolean {
    const route = this.reflector.get<Route>(ROUTE, context.getHandler());
    try {
      const key = keyOfRequest(context.switchToHttp().getRequest());
      beginExchange(context, {
        route,
        key,
        maker: this.options.extension?.makerOf(route.operation),
      });
      return true;
    } catch (error) {
      throw toHttp(error, context, this.host.httpAdapter);
    }
  }
}
