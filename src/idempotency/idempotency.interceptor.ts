import { Injectable, type CallHandler, type ExecutionContext } from '@nestjs/common';
import type { NestInterceptor } from '@nestjs/common';
import { from, lastValueFrom, type Observable } from 'rxjs';
import type { IdempotentRequest } from './idempotency.guard.js';
import { IdempotencyService } from './idempotency.service.js';
import type { Result } from './operation.js';
import { recordAttempt } from './record-attempt.js';

/** Runs the route's handler inside the key's transaction, and answers after the commit. */
@Injectable()
export class IdempotencyInterceptor implements NestInterceptor<Result, string> {
  constructor(private readonly idempotency: IdempotencyService) {}

  intercept(context: ExecutionContext, next: CallHandler<Result>): Observable<string> {
    // handle() runs nothing yet. It pins the handler to this request's async context, which would
    // otherwise be that of whichever request started the shared transaction.
    return from(this.answer(context.switchToHttp().getRequest(), next.handle()));
  }

  private async answer(request: IdempotentRequest, handler: Observable<Result>): Promise<string> {
    const { attempt, res: response } = request;
    const answer = await this.idempotency.execute(attempt, (transaction) => {
      request.transaction = transaction;
      return lastValueFrom(handler);
    });
    recordAttempt(request, attempt.operation, attempt.key, answer);

    const { status, location, expiresAt, body } = answer.saved;
    response.statusCode = status;
    response.setHeader('Content-Type', 'application/json; charset=utf-8');
    response.setHeader('Location', location);
    response.setHeader('Idempotency-Key-Expires', expiresAt);
    if (answer.replayed) response.setHeader('Idempotent-Replayed', 'true');
    return body;
  }
}
