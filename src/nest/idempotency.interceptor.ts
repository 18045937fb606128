import { Inject, Injectable, StreamableFile } from '@nestjs/common';
import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { lastValueFrom, Observable } from 'rxjs';
import type { Answer, Result } from './attempt.js';
import { Handlers } from './handlers.js';
import { exchangeOf, type Exchange } from './http/exchange.js';
import { toHttp } from './http/to-http.js';
import { CONFIGURATION, type AnyRequest, type Configuration } from './options.js';
import type { Handler } from './run-transaction.js';
import { Attempts } from './waiting/attempts.js';

interface Response {
  statusCode: number;
  getHeader(name: string): string | undefined;
}

/**
 * The innermost of a route's interceptors. It runs the pipes and the handler in the key's
 * transaction. On a replay it runs neither, and completes with no value.
 */
@Injectable()
export class IdempotencyInterceptor implements NestInterceptor {
  constructor(
    private readonly handlers: Handlers,
    private readonly attempts: Attempts,
    private readonly host: HttpAdapterHost,
    @Inject(CONFIGURATION) private readonly options: Configuration,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const exchange = exchangeOf(context) as Exchange;
    const http = context.switchToHttp();
    return new Observable((app) => {
      const handler: Handler = async (transaction) => {
        exchange.handling = transaction;
        const value = savable(await lastValueFrom(next.handle(), { defaultValue: undefined }));
        // An interceptor, such as one with a time limit, has answered in the handler's place.
        if (app.closed) throw new Error('The request was answered before its handler returned');
        // The handler's value may hold what a serializer is there to hide. So what is saved, and
        // committed, is what the app's interceptors make of it.
        Object.assign(exchange, { transaction, answer });
        app.next(value);
        app.complete();
        return resultOf(savable(await exchange.body), http.getResponse());
      };
      const answer = this.settle(context, exchange, next, handler);
      answer.then(
        () => {
          exchange.answer = answer;
          app.complete();
        },
        (error) => (exchange.answer === answer ? exchange.fail?.(error) : app.error(error)),
      );
    });
  }

  private async settle(
    context: ExecutionContext,
    { route, key, maker }: Exchange,
    next: CallHandler,
    handler: Handler,
  ): Promise<Answer> {
    const { operation, fingerprint = contentOf } = route;
    const { tenant, extension } = this.options;
    const request = context.switchToHttp().getRequest<AnyRequest>();
    try {
      const answer = maker
        ? await this.attempts.settle(await maker(request, key, () => lastValueFrom(next.handle())))
        : await this.handlers.run(
            { tenant: await tenant(request), operation, key, input: await fingerprint(request) },
            handler,
          );
      extension?.onAnswer(request, operation, key, answer);
      return answer;
    } catch (error) {
      throw toHttp(error, context, this.host.httpAdapter);
    }
  }
}

function contentOf({ params, query, body }: Record<string, unknown>): unknown {
  return { params, query, body: body ?? {} };
}

function resultOf(body: unknown, response: Response): Result {
  return { status: response.statusCode, location: response.getHeader('Location') ?? '', body };
}

function savable(body: unknown): unknown {
  const streams = Symbol.asyncIterator in Object(body) || body instanceof globalThis.Response;
  if (streams || body instanceof StreamableFile || ArrayBuffer.isView(body)) {
    throw new TypeError('An idempotent route must answer with JSON, text or nothing');
  }
  return body;
}
