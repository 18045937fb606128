import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import type { HttpAdapterHost } from '@nestjs/core';
import { from, lastValueFrom, type Observable } from 'rxjs';
import { bodyOf } from '../../sets/operation.js';
import { exchangeOf, type Exchange } from './exchange.js';

/**
 * The outermost of all interceptors. It sees the body as it would be sent, and sends the key's
 * answer in its place once that has committed. It leaves other routes alone.
 */
export class AnswerInterceptor implements NestInterceptor {
  constructor(private readonly host: HttpAdapterHost) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const exchange = exchangeOf(context);
    if (!exchange) return next.handle();
    exchange.body = lastValueFrom(next.handle(), { defaultValue: undefined });
    return from(this.send(exchange, context.switchToHttp().getResponse()));
  }

  private async send(exchange: Exchange, response: unknown): Promise<unknown> {
    await exchange.body?.catch(() => undefined);
    // The attempt failed, or never began: the app has the last word on that.
    if (!exchange.answer) return exchange.body;

    const answer = await exchange.answer;
    const adapter = this.host.httpAdapter;
    adapter.status(response, answer.status);
    if (answer.location) adapter.setHeader(response, 'Location', answer.location);
    adapter.setHeader(response, 'Idempotency-Key-Expires', answer.expiresAt);
    if (answer.replayed) adapter.setHeader(response, 'Idempotent-Replayed', 'true');
    return bodyOf(answer);
  }
}
