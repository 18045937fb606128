import { Inject, Injectable, StreamableFile } from '@nestjs/common';
import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { lastValueFrom, Observable, type Subscriber } from 'rxjs';
import { attemptAt } from '../sets/sets.js';
import { after } from './deadline.js';
import type { Handler } from './transaction/scope.js';
import { Idempotency } from './waiting/attempts.js';
import type { Answer, Intent, Result } from '../sets/operation.js';
import { tenantIdOf } from './keys/tenant-id.js';
import { exchangeOf, type Exchange } from './http/exchange.js';
import { CONFIGURATION, type AnyRequest, type Configuration } from './options.js';
import { toHttp } from './http/to-http.js';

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
    private readonly idempotency: Idempotency,
    private readonly host: HttpAdapterHost,
    @Inject(CONFIGURATION) private readonly options: Configuration,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const exchange = exchangeOf(context) as Exchange;
    const http = context.switchToHttp();
    return new Observable((app) => {
      const handler: Handler = async (manager) => {
        exchange.manager = manager;
        const value = savable(await lastValueFrom(next.handle()));
        // The handler's value may hold what a serializer is there to hide. So what is saved, and
        // committed, is what the app's interceptors make of it.
        handOver(app, exchange, answer, value);
        return resultOf(savable(await exchange.body), http.getResponse());
      };
      const answer = this.settle(context, exchange, next, handler);
      answer.then(
        () => {
          exchange.answer = answer;
          app.complete();
        },
        (error) => app.error(error),
      );
    });
  }

  private async settle(
    context: ExecutionContext,
    { route, key }: Exchange,
    next: CallHandler,
    handler: Handler,
  ): Promise<Answer> {
    const { operation, fingerprint = contentOf } = route;
    const { tenant, deadlineOf, timeoutMs, onAnswer } = this.options;
    const request = context.switchToHttp().getRequest<AnyRequest>();
    try {
      const deadline = deadlineOf?.(request) ?? after(timeoutMs);
      const tenantId = tenantIdOf(await tenant(request));
      // The method of a route that runs in sets only says what is wanted, so it can run now.
      const intent: Intent = operation.alone
        ? { content: await fingerprint(request), command: handler }
        : ((await lastValueFrom(next.handle())) as Intent);
      const attempt = attemptAt(intent, { tenantId, operation, key, deadline });
      const answer = await this.idempotency.settle(attempt);
      onAnswer?.(request, attempt, answer);
      return answer;
    } catch (error) {
      throw toHttp(error, context, this.host.httpAdapter);
    }
  }
}

function contentOf({ params, query, body }: Record<string, unknown>): unknown {
  return { params, query, body: body ?? {} };
}

function handOver(
  app: Subscriber<unknown>,
  exchange: Exchange,
  answer: Promise<Answer>,
  value: unknown,
): void {
  // An interceptor, such as one with a time limit, has answered in the handler's place.
  if (app.closed) throw new Error('The request was answered before its handler returned');
  exchange.answer = answer;
  app.next(value);
  app.complete();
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
