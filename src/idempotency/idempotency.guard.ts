import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector, type ReflectableDecorator } from '@nestjs/core';
import type { Transaction } from '../database/transaction.js';
import { readJson } from '../http/read-json.js';
import type { CallerRequest } from '../tenants/access.js';
import { keyOfRequest } from './key.js';
import type { Attempt, Operation } from './operation.js';
import { prepareAttempt } from './prepare-attempt.js';

export interface IdempotentRequest extends CallerRequest {
  attempt: Attempt;
  transaction: Transaction;
}

export const RunsOperation: ReflectableDecorator<Operation> =
  Reflector.createDecorator<Operation>();

/**
 * Reads the key and the input, and takes the fingerprint. A pipe would come too late for that: Nest
 * runs pipes inside the interceptor, once the key has been claimed.
 */
@Injectable()
export class IdempotencyGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<IdempotentRequest>();
    const operation = this.reflector.get(RunsOperation, context.getHandler());
    const key = keyOfRequest(request);
    request.attempt = await readJson(request, (json) =>
      prepareAttempt(operation, request.caller, key, json, request.params),
    );
    return true;
  }
}
