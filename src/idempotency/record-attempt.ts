import { Counter, Histogram } from 'prom-client';
import type { Request } from '../http/request.js';
import { log } from '../logging/log.js';
import { Problem } from '../problems/problem.js';
import type { Caller } from '../tenants/access.js';
import type { Answer, Operation } from './operation.js';

const attempts = new Counter({
  name: 'order_once_attempts_total',
  help: 'Attempts at idempotent operations: completed, replayed, or the code of the problem.',
  labelNames: ['operation', 'outcome'],
});

const durations = new Histogram({
  name: 'order_once_attempt_duration_seconds',
  help: "From a request's arrival to its attempt's outcome.",
  labelNames: ['operation'],
  buckets: [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
});

/** The log line and the metrics of one attempt, whether or not its caller is still there. */
export function recordAttempt(
  request: Request & { caller?: Caller },
  { name: operation, logIdAs }: Operation,
  key: string | undefined,
  result: Answer | Problem,
): void {
  const failed = result instanceof Problem;
  const outcome = failed ? result.code : result.replayed ? 'replayed' : 'completed';
  const { status } = failed ? result : result.saved;
  const durationMs = performance.now() - request.startedAt;
  const number = request.headers['idempotency-attempt'];
  attempts.inc({ operation, outcome });
  durations.observe({ operation }, durationMs / 1000);
  log[status >= 500 ? 'error' : 'info'](
    {
      tenant: request.caller?.tenant,
      operation,
      key,
      attempt: /^\d{1,9}$/.test(String(number)) ? Number(number) : undefined,
      requestId: request.id,
      outcome,
      status,
      [logIdAs]: failed ? result.members[logIdAs] : result.saved.location.split('/').at(-1),
      durationMs: Math.round(durationMs * 10) / 10,
      error: failed ? result.cause : undefined,
    },
    'attempt',
  );
}
