import { Catch } from '@nestjs/common';
import { ProblemFilter } from '../http/problem.filter.js';
import type { Request } from '../http/request.js';
import type { Problem } from '../problems/problem.js';
import { keyOfRequest } from './key.js';
import type { Operation } from './operation.js';
import { recordAttempt } from './record-attempt.js';

/** Records a failed attempt, wherever it failed: guards run before the interceptor could see it. */
@Catch()
export class AttemptFilter extends ProblemFilter {
  constructor(private readonly operation: Operation) {
    super();
  }

  protected override record(request: Request, problem: Problem): void {
    recordAttempt(request, this.operation, keyIfValid(request), problem);
  }
}

function keyIfValid(request: Request): string | undefined {
  try {
    return keyOfRequest(request);
  } catch {
    return undefined;
  }
}
