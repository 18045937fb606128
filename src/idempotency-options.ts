import type { Settings } from './config/settings.js';
import { DEDICATED_SESSION } from './database/open-database.js';
import { COMPLETED_DELIVERIES } from './deliveries/delivery.entity.js';
import type { IdempotencyOptions } from './nest/options.js';
import type { AttemptLog } from './operations/attempt-log.js';
import { Problem } from './problems/problem.js';
import type { DiskWatch } from './telemetry/disk-watch.js';
import { log } from './telemetry/log.js';
import type { Metrics } from './telemetry/metrics.js';
import type { CallerRequest } from './tenants/access.js';

/** All that the idempotency module knows of this service. */
export function idempotencyOptions(
  settings: Settings,
  metrics: Metrics,
  attempts: AttemptLog,
  disk: DiskWatch,
): IdempotencyOptions {
  return {
    tenant: (request: CallerRequest) => request.caller.tenantId,
    retentionSeconds: settings.retentionSeconds,
    waitMs: settings.waitMs,
    timeoutMs: settings.requestTimeoutMs,
    purgeCron: settings.purgeCron,
    advanced: {
      maxPending: settings.tenantMaxPending,
      dedicated: DEDICATED_SESSION,
      alsoPurge: [COMPLETED_DELIVERIES],
      deadlineOf: (request: CallerRequest) => request.deadline,
      onAnswer: (request: CallerRequest, { operation, key }, answer) =>
        attempts.record(request, operation.name, key, answer),
      onTransaction: (size) => metrics.transactionSizes.observe(size),
      onOutage: (cause) => disk.note(cause),
      onPurge: (deleted) => {
        metrics.lastPurge.setToCurrentTime();
        metrics.purgedKeys.inc(deleted);
        if (deleted > 0) log.info({ deleted }, 'purged');
      },
      onPurgeFailure: (error) => log.error({ error: Problem.from(error).cause }, 'purge failed'),
    },
  };
}
