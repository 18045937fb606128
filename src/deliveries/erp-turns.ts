// When an ERP is called. While nothing gets through, each turn pauses all instances for a tenth of
// the outage so far, from 1 to 30 seconds. New events have a pause of their own, which retries do not
// renew: one event that always fails must not pass for an outage, and hold up the next order.
import type { Transaction } from '../database/transaction.js';
import type { Erp } from './erp.entity.js';
import { dueDeliveries } from './sequence.js';

export interface Turn extends Pick<Erp, 'url' | 'headers'> {
  tenant: string;
  /** Each of them signs. */
  secrets: string[];
  failing: boolean;
  /** Whether it has events with no delivery yet. */
  hasNews: boolean;
}

const HAS_NEWS = `coalesce(
  (SELECT true FROM events WHERE tenant_id = erps.tenant_id AND position > erps.position
     ORDER BY position LIMIT 1),
  (SELECT true FROM events WHERE tenant_id = erps.tenant_id AND position IS NULL
     ORDER BY serial LIMIT 1),
  false)`;

const PAUSE = `CASE WHEN failing_since IS NULL THEN '-infinity'
  ELSE now() + greatest('1 s', least('30 s', (now() - failing_since) / 10)) END`;

const NEWS_MAY_GO = `(news_paused_until <= now() AND ${HAS_NEWS})`;

export function findTenantsWithWork(
  transaction: Transaction,
): Promise<{ tenantId: string; failing: boolean }[]> {
  return transaction.query(
    `SELECT tenant_id AS "tenantId", failing_since IS NOT NULL AS failing FROM erps
     WHERE ${NEWS_MAY_GO} OR paused_until <= now() AND (SELECT true ${dueDeliveries('erps.tenant_id')} LIMIT 1)`,
  );
}

/** Locks these tenants' ERPs for this transaction, and gives those that another one holds. */
export async function lockErps(
  transaction: Transaction,
  tenantIds: string[],
): Promise<Set<string>> {
  const held = await transaction.query<{ id: string }>(
    `SELECT id FROM unnest($1::uuid[]) AS id
     WHERE (SELECT true FROM erps WHERE tenant_id = id FOR NO KEY UPDATE SKIP LOCKED) IS NULL
       AND (SELECT true FROM erps WHERE tenant_id = id)`,
    [tenantIds],
  );
  return new Set(held.map(({ id }) => id));
}

/** Gives nothing if the tenant's ERP is paused, or gone. */
export async function takeTurn(
  transaction: Transaction,
  tenantId: string,
): Promise<Turn | undefined> {
  const [erp] = await transaction.query<Turn>(
    `UPDATE erps SET paused_until = ${PAUSE},
       news_paused_until = CASE WHEN failing_since IS NULL OR ${HAS_NEWS} THEN ${PAUSE} ELSE news_paused_until END
     WHERE tenant_id = $1 AND (paused_until <= now() OR ${NEWS_MAY_GO})
     RETURNING url, headers, failing_since IS NOT NULL AS failing, ${HAS_NEWS} AS "hasNews",
       secret || ARRAY(SELECT key FROM jsonb_each_text(old_secrets) WHERE value::timestamptz > now()) AS secrets,
       (SELECT name FROM tenants WHERE id = $1) AS tenant`,
    [tenantId],
  );
  return erp;
}

/** Ends an outage and its pauses, or notes that one has begun. */
export async function noteHealth(
  transaction: Transaction,
  tenantId: string,
  healthy: boolean,
): Promise<void> {
  await transaction.query(
    healthy
      ? `UPDATE erps SET failing_since = NULL, paused_until = DEFAULT, news_paused_until = DEFAULT
         WHERE tenant_id = $1 AND failing_since IS NOT NULL`
      : `UPDATE erps SET failing_since = coalesce(failing_since, now()) WHERE tenant_id = $1`,
    [tenantId],
  );
}
