// Every filter of GET /orders, and every pair, on the million orders of `findableOrders`.
import { load, median } from './load.js';
import { headersOf, placedAt, single } from './orders.js';
import { apiKey, show, small, timed, type start } from './stand.js';

type Service = Awaited<ReturnType<typeof start>>;

/** The older tenth is acknowledged, a few of those rejected, and one order in fifty cancelled. */
export const GIVE_ORDERS_A_PAST = `
  WITH numbered AS (SELECT ctid, row_number() OVER (ORDER BY created_at, id) AS n FROM orders WHERE tenant_id = $1),
  changed AS (
    UPDATE orders SET ack_version = CASE WHEN n <= 100000 THEN 1 END,
      ack_outcome = CASE WHEN n > 100000 THEN NULL WHEN n % 997 = 0 THEN 'rejected' ELSE 'accepted' END,
      status = CASE WHEN n % 53 = 0 THEN 'cancelled' ELSE status END, cancelled_at = CASE WHEN n % 53 = 0 THEN now() END
    FROM numbered WHERE orders.ctid = numbered.ctid AND (n <= 100000 OR n % 53 = 0) RETURNING id, ack_outcome, n)
  INSERT INTO acknowledgements SELECT $1, id, 1, ack_outcome, 'SO-' || n, NULL, '', now() FROM changed WHERE ack_outcome IS NOT NULL`;

const placed = (from: number, to: number) =>
  `placedFrom=${placedAt(from)}&placedTo=${placedAt(to)}`;

export async function timeFilters({ url, get, sql }: Service) {
  const [old] = await sql(
    `SELECT external_id, created_at FROM orders WHERE details ->> 'poNumber' = 'rare5000'`,
  );
  const names = ['rare5000', 'nobody', 'guest', 'usual'];
  const filters = [
    [`externalId=${old.external_id}`],
    ['reference=SO-5000', 'reference=none'],
    names.map((name) => `customerEmail=${name}@example.com`),
    names.map((name) => `customerExternalId=${name}`),
    names.map((name) => `poNumber=${name}`),
    ['status=received', 'status=cancelled'],
    ['accepted', 'rejected', 'rejected,none'].map((value) => `acknowledgement=${value}`),
    ['rejected', 'none'].map((value) => `cancelAcknowledgement=${value}`),
    [
      placed(5000, 5001),
      placed(100_000, 143_200),
      `placedTo=${placedAt(0)}`,
      `placedTo=${placedAt(900_000)}`,
    ],
    ['From', 'To'].map((end) => `created${end}=${old.created_at.toISOString()}`),
  ];
  const pairs = filters.flatMap((own, at) =>
    own.flatMap((one) =>
      filters
        .slice(at + 1)
        .flat()
        .map((other) => `${one}&${other}`),
    ),
  );
  for (const [name, queries] of Object.entries({ filters: filters.flat(), pairs })) {
    const times: [number, string][] = [];
    for (const query of queries) {
      const tries: number[] = [];
      while (tries.length < 5)
        tries.push(1000 * (await timed(async () => (await get(`/orders?${query}`)).orders.length)));
      times.push([median(tries), query]);
    }
    show(`${queries.length} ${name}, the median`, median(times.map(([ms]) => ms)), 'ms');
    for (const [ms, query] of times.toSorted(([a], [b]) => b - a).slice(0, 6))
      show(`  ${query}`, ms, 'ms');
  }

  const path = '/orders?customerExternalId=guest&poNumber=usual';
  const [, orders] = await Promise.all([
    load(url, 40, 4, () => ({ path, headers: headersOf(apiKey) })),
    load(url, 1, 4, () => single(apiKey, small)),
  ]);
  show("an order's p99, beside 40 readers of its own tenant", orders.p99Ms, 'ms');
}
