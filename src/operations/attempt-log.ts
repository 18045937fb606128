import { Injectable } from '@nestjs/common';
import type { Answer } from '../core/operation.js';
import type { Request } from '../http/request.js';
import { Problem } from '../problems/problem.js';
import { log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import type { Caller } from '../tenants/access.js';

/** The log line and the metrics of each attempt, whether or not its caller is still there. */
@Injectable()
export class AttemptLog {
  constructor(private readonly metrics: Metrics) {}

  record(
    request: Request & { caller?: Caller },
    operation: string,
    key: string | undefined,
    result: Answer | Problem,
  ): void {
    const failed = result instanceof Problem;
    const outcome = failed ? result.code : result.replayed ? 'replayed' : 'completed';
    const { status } = result;
    const durationMs = performance.now() - request.startedAt;
    const number = request.headers['idempotency-attempt'];
    this.metrics.attempts.inc({ operation, outcome });
    this.metrics.durations.observe({ operation }, durationMs / 1000);
    log[status >= 500 ? 'error' : 'info'](
      {
        tenant: request.caller?.tenant,
        operation,
        key,
        attempt: /^\d{1,9}$/.test(String(number)) ? Number(number) : undefined,
        requestId: request.id,
        outcome,
        status,
        orderId: failed ? result.members['orderId'] : result.location.split('/orders/')[1],
        durationMs: Math.round(durationMs * 10) / 10,
        error: failed ? result.cause : undefined,
      },
      'attempt',
    );
  }
}
