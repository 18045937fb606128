import {
  applyDecorators,
  createParamDecorator,
  UseFilters,
  UseGuards,
  UseInterceptors,
  type ExecutionContext,
} from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import { BODY_PROBLEMS, header } from '../http/api-docs.js';
import { Requires } from '../tenants/access.js';
import { AttemptFilter } from './attempt.filter.js';
import { IdempotencyGuard, RunsOperation, type IdempotentRequest } from './idempotency.guard.js';
import { IdempotencyInterceptor } from './idempotency.interceptor.js';
import type { Operation } from './operation.js';

/** Every operation that has a route, by name. */
export const operations: Map<string, Operation> = new Map();

/** Makes a route take effect once per tenant and `Idempotency-Key`. Its handler returns a `Result`. */
export function Idempotent(operation: Operation): MethodDecorator {
  operations.set(operation.name, operation);
  return applyDecorators(
    Requires(
      operation.permission,
      [
        'IDEMPOTENCY_KEY_REQUIRED',
        'IDEMPOTENCY_KEY_INVALID',
        'IDEMPOTENCY_KEY_IN_USE',
        'IDEMPOTENCY_KEY_REUSED',
        ...BODY_PROBLEMS,
        ...operation.problems,
      ],
      operation.name,
    ),
    RunsOperation(operation),
    UseGuards(IdempotencyGuard),
    UseInterceptors(IdempotencyInterceptor),
    UseFilters(new AttemptFilter(operation)),
    ApiHeader({
      name: 'Idempotency-Key',
      required: true,
      description: 'One per intent: 1 to 255 printable ASCII characters, bare or in double quotes.',
      schema: { type: 'string', example: 'shop:100234' },
    }),
    ApiHeader({
      name: 'Idempotency-Attempt',
      description: 'The number of this attempt. It is logged, and changes nothing.',
      schema: { type: 'integer' },
    }),
  );
}

const fromRequest = (name: keyof IdempotentRequest): (() => ParameterDecorator) =>
  createParamDecorator(
    (_: unknown, context: ExecutionContext): unknown =>
      context.switchToHttp().getRequest<IdempotentRequest>()[name],
  );

/** The transaction that holds the key. Whatever the handler writes through it commits with it. */
export const CurrentTransaction: () => ParameterDecorator = fromRequest('transaction');

/** The attempt, with the very command whose content was fingerprinted. */
export const CurrentAttempt: () => ParameterDecorator = fromRequest('attempt');

/** The headers of a success, for OpenAPI. */
export const SUCCESS_HEADERS: object = {
  Location: header('Where to read the result.'),
  'Idempotency-Key-Expires': header('Until when this answer is replayed, in RFC 3339.'),
  'Idempotent-Replayed': header('`true` if the answer came from a saved result.', false),
};
