import type { History, Intent } from './callers.js';

const RETRYABLE = [
  'no answer',
  'IDEMPOTENCY_KEY_IN_USE',
  'TOO_MANY_REQUESTS',
  'INTERNAL_ERROR',
  'UNAVAILABLE',
];

/** Holds what the callers were told against what the database has. Every count must be zero. */
export async function audit(
  { intents, outcomes, readers }: History,
  tenantIds: string[],
  sql: (text: string) => Promise<any[]>,
) {
  const orders = await sql(
    `SELECT id, tenant_id, status, total, details #>> '{metadata,intent}' AS intent FROM orders`,
  );
  const events = await sql('SELECT id, tenant_id, order_id, type FROM events ORDER BY position');
  const locks = await sql(`SELECT FROM pg_locks WHERE locktype = 'advisory'`);
  const ordersOf = new Map<string, any[]>();
  for (const order of orders)
    ordersOf.set(order.intent, [...(ordersOf.get(order.intent) ?? []), order]);
  const count = (isBad: (intent: Intent, stored: any[]) => unknown) =>
    intents.filter((intent) => isBad(intent, ordersOf.get(intent.key) ?? [])).length;

  const placeOf = new Map(
    events.map(({ order_id, type }, place) => [`${order_id} ${type}`, place]),
  );
  const badEvents = orders.filter(({ id, status }) => {
    const [created, cancelled] = [
      placeOf.get(`${id} order.created`),
      placeOf.get(`${id} order.cancelled`),
    ];
    return (
      created === undefined ||
      (status === 'cancelled' ? !(cancelled! > created) : cancelled !== undefined)
    );
  });
  const misled = readers.filter(({ tenant, seen }) => {
    const feed = events.filter((event) => event.tenant_id === tenantIds[tenant]);
    return seen.join() !== feed.map(({ id }) => id).join();
  });

  return {
    lost: count(({ tenant, successes, cancel }, stored) =>
      successes.some(({ body }) => {
        const { id, total } = JSON.parse(body);
        const order = stored.find((each) => each.id === id && each.tenant_id === tenantIds[tenant]);
        return (
          order?.total !== total || (cancel === 'acknowledged' && order.status !== 'cancelled')
        );
      }),
    ),
    duplicated: count((_, stored) => stored.length > 1),
    stuck:
      count(({ successes, cancel }) => successes.length === 0 || cancel === 'sent') + locks.length,
    disagreeing: count(({ successes }) =>
      successes.some((a) =>
        successes.some((b) =>
          // A late retry gets the current status. One saved result never varies at all.
          a.expiresAt === b.expiresAt
            ? a.status !== b.status || a.body !== b.body
            : a.body.replace('cancelled', 'received') !== b.body.replace('cancelled', 'received'),
        ),
      ),
    ),
    'not retryable': [...outcomes].reduce(
      (sum, [name, n]) => sum + (name === 'success' || RETRYABLE.includes(name) ? 0 : n),
      0,
    ),
    'feed faults': badEvents.length + misled.length,
  };
}
