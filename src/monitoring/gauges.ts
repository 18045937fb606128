import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { backlogOf } from '../deliveries/delivery-queue.js';
import { STATES } from '../deliveries/delivery.entity.js';
import { after, Attempts } from '../nest/extension.js';
import { COUNT_REJECTED } from '../orders/list-orders.js';
import { Metrics } from '../telemetry/metrics.js';
import { Readiness } from './readiness.js';

const QUERY_MS = 2000;

/** The metrics that are read at a scrape, rather than counted as things happen. */
@Injectable()
export class Gauges {
  private readonly gauges = {
    databaseUp: this.metrics.gauge(
      'database_up',
      '1 if this instance reaches a primary that has room.',
    ),
    standbyAway: this.metrics.gauge(
      'standby_away',
      '1 if commits wait in vain for a synchronous standby.',
    ),
    rejected: this.metrics.gauge(
      'rejected_orders',
      'Orders, not cancelled, whose current version the ERP has rejected.',
    ),
    pending: this.metrics.gauge(
      'pending_attempts',
      'Attempts that are queued or running on this instance.',
    ),
    connections: this.metrics.gauge('pool_connections', 'Connections, and requests for one.', [
      'state',
    ]),
    oldestKey: this.metrics.gauge(
      'oldest_expired_key_age_seconds',
      'How long ago it expired; 0 if none.',
    ),
    deliveries: this.metrics.gauge('deliveries', 'Deliveries of all tenants.', ['state']),
    oldestDelivery: this.metrics.gauge(
      'oldest_pending_delivery_age_seconds',
      'Its age; 0 if none.',
    ),
  };

  constructor(
    private readonly database: Database,
    private readonly attempts: Attempts,
    private readonly metrics: Metrics,
    private readonly readiness: Readiness,
  ) {}

  async refresh(): Promise<void> {
    const { pending, connections, oldestKey, deliveries, oldestDelivery } = this.gauges;
    const pool = this.database.pool.pg;
    connections.set({ state: 'busy' }, pool.totalCount - pool.idleCount);
    connections.set({ state: 'idle' }, pool.idleCount);
    connections.set({ state: 'waiting' }, pool.waitingCount);
    pending.set(this.attempts.pendingCount);

    const [database, rejected, keys, ages, counts] = await Promise.all([
      this.readiness.probe(),
      this.read(COUNT_REJECTED),
      this.read(`SELECT extract(epoch FROM now() - min(expires_at)) AS value
                 FROM idempotency_keys WHERE expires_at <= now()`),
      this.read(`SELECT extract(epoch FROM now() - min(created_at)) AS value FROM deliveries
                 WHERE tenant_id = ANY (ARRAY(SELECT tenant_id FROM erps)) AND state = 'pending'`),
      this.read(`SELECT state, sum(count) AS value FROM (
                   SELECT state, count(*) FROM deliveries GROUP BY state
                   UNION ALL SELECT 'pending', ${backlogOf('erps')} FROM erps
                 ) counts GROUP BY state`),
    ]);
    this.gauges.databaseUp.set(Number(database === 'ready' || database === 'without its standby'));
    this.gauges.standbyAway.set(Number(database === 'without its standby'));
    this.gauges.rejected.set(rejected());
    oldestKey.set(keys());
    oldestDelivery.set(ages());
    for (const state of STATES) deliveries.set({ state }, counts(state));
  }

  /** Values are NaN if the database does not answer: that is when the other metrics matter most. */
  private async read(statement: string): Promise<(state?: string) => number> {
    type Row = { state?: string; value: string | null };
    try {
      const rows = await this.database.check(after(QUERY_MS), (t) => t.query<Row>(statement));
      return (state) => Number(rows.find((row) => row.state === state)?.value ?? 0);
    } catch {
      return () => Number.NaN;
    }
  }
}
