import { randomBytes } from 'node:crypto';
import type { Database } from '../core/postgres/database.js';
import type { Transaction } from '../core/postgres/transaction.js';
import { LAST_POSITION, numberEvents } from '../events/number-events.js';
import { BACKLOG, dueDeliveries, enqueueEvents } from './delivery-queue.js';
import { Delivery } from './delivery.entity.js';
import { Erp } from './erp.entity.js';

type Turn = Pick<Erp, 'url' | 'secret' | 'failingSince'> & { tenant: string };

const STEP = 10_000;

/** Points a tenant at a URL. A tenant that has one keeps its secret and its place in the feed. */
export async function setErp(
  database: Database,
  tenantId: string,
  url: string,
  fromStart: boolean,
): Promise<Erp> {
  // "New events" are those after the last one so far, and that one must have its place first.
  const numberSome = (t: Transaction): Promise<number> => numberEvents(t, tenantId, STEP);
  if (!fromStart) while ((await database.transaction(numberSome)) === STEP);

  return database.transaction(async (transaction) => {
    await transaction.query(
      `INSERT INTO erps (tenant_id, url, secret, position)
       VALUES ($1, $2, $3, CASE WHEN $4 THEN 0 ELSE (${LAST_POSITION}) END)
       ON CONFLICT (tenant_id) DO UPDATE SET
         url = excluded.url, position = CASE WHEN $4 THEN 0 ELSE erps.position END,
         failing_since = NULL, paused_until = DEFAULT`,
      [tenantId, url, `whsec_${randomBytes(32).toString('base64')}`, fromStart],
    );
    return transaction.manager.findOneByOrFail(Erp, { tenantId });
  });
}

/**
 * Whatever is undelivered stays on record as unresolved, events that had no delivery yet included.
 * Gives their number, or nothing if there was no ERP.
 */
export async function removeErp(database: Database, tenantId: string): Promise<number | undefined> {
  const step = async (transaction: Transaction): Promise<number | undefined | 'more'> => {
    const { manager } = transaction;
    const lock = { mode: 'pessimistic_write' } as const;
    if (!(await manager.findOne(Erp, { where: { tenantId }, lock }))) return undefined;
    if ((await enqueueEvents(transaction, tenantId, STEP)) === STEP) return 'more';
    await manager.delete(Erp, { tenantId });
    return (await manager.update(Delivery, { tenantId, state: 'pending' }, { state: 'unresolved' }))
      .affected;
  };
  for (;;) {
    const result = await database.transaction(step);
    if (result !== 'more') return result;
  }
}

export async function countBacklog(transaction: Transaction, tenantId: string): Promise<number> {
  const [erp] = await transaction.query<{ backlog: number }>(
    `SELECT ${BACKLOG} AS backlog FROM erps WHERE tenant_id = $1`,
    [tenantId],
  );
  return erp?.backlog ?? 0;
}

/** The tenants whose ERP is not paused and has something coming. */
export async function findTenantsWithWork(transaction: Transaction): Promise<string[]> {
  const rows = await transaction.query<{ tenant_id: string }>(
    `SELECT tenant_id FROM erps WHERE paused_until <= now() AND coalesce(
       (SELECT true ${dueDeliveries('erps.tenant_id')} LIMIT 1),
       (SELECT true FROM events WHERE tenant_id = erps.tenant_id AND position > erps.position
          ORDER BY position LIMIT 1),
       (SELECT true FROM events WHERE tenant_id = erps.tenant_id AND position IS NULL
          ORDER BY serial LIMIT 1))`,
  );
  return rows.map((row) => row.tenant_id);
}

/**
 * Locks the tenant's ERP for this transaction, unless it is paused. While nothing gets through,
 * each turn pauses all instances for a tenth of the outage so far, from 1 to 30 seconds.
 */
export async function takeTurn(
  transaction: Transaction,
  tenantId: string,
): Promise<Turn | undefined> {
  const [erp] = await transaction.query<Turn>(
    `UPDATE erps SET paused_until = CASE WHEN failing_since IS NULL THEN '-infinity'
       ELSE now() + greatest('1 s', least('30 s', (now() - failing_since) / 10)) END
     WHERE tenant_id = $1 AND paused_until <= now()
     RETURNING url, secret, failing_since AS "failingSince",
       (SELECT name FROM tenants WHERE id = $1) AS tenant`,
    [tenantId],
  );
  return erp;
}

/** Ends an outage and its pause, or notes that one has begun. */
export async function noteHealth(
  transaction: Transaction,
  tenantId: string,
  healthy: boolean,
): Promise<void> {
  await transaction.query(
    `UPDATE erps SET failing_since = CASE WHEN NOT $2 THEN coalesce(failing_since, now()) END,
                     paused_until = CASE WHEN $2 THEN '-infinity' ELSE paused_until END
     WHERE tenant_id = $1`,
    [tenantId, healthy],
  );
}
