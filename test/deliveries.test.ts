import { Webhook } from 'standardwebhooks';
import { judgeReply } from '../src/deliveries/judge-reply.js';
import { erpHelpers, eventOf, keyOf, LONG_CALLS } from './support/erp.js';
import { answer } from './support/http-server.js';
import { eventually } from './support/processes.js';
import { outcome, times, useStack } from './support/stack.js';

const stack = useStack({ ...LONG_CALLS, DELIVERY_MAX_ATTEMPTS: 2, METRICS_TOKEN: 't' });
const { withErp, reach } = erpHelpers(stack);

test('each new event is posted as the feed shows it, signed and under its id', async () => {
  const shop = stack.shop();
  await shop.create('before');
  const { erp, secret } = await withErp((call) => answer(call, 204), shop);
  const [id] = await shop.fill(1);
  await shop.cancel('k', id);
  await reach(shop, 'completed', 2);

  const { events } = (await shop.get('/events')).body;
  const verified = erp.calls.map(({ body, request }) =>
    new Webhook(secret).verify(body, request.headers as never),
  );
  expect([verified, erp.calls.map(keyOf)]).toEqual([
    events.slice(1),
    events.slice(1).map((event) => event.id),
  ]);
  expect(
    (await stack.json('inspect', shop.name, '--order', id)).orders[0].deliveries,
  ).toMatchObject(times(2, () => ({ state: 'completed' })));

  const again = await withErp((call) => answer(call, 200), shop, '--from-start');
  await eventually(() => again.erp.calls.length === 2);
  await reach(shop, 'completed', 3);
  expect(again.secret).toBe(secret);
  expect(await stack.json('erp', 'show', shop.name)).toMatchObject({
    url: `${again.erp.url}/in`,
    completed: 3,
    pending: 0,
  });

  await stack.sql(
    `UPDATE deliveries SET completed_at = now() - interval '8 days' WHERE order_id = $1`,
    [id],
  );
  await stack.json('purge');
  expect([await shop.count('deliveries'), await shop.count('delivery_attempts')]).toEqual([1, 1]);
});

test('a delivery whose budget runs out is unresolved, and is repaired alone or with all the others', async () => {
  let status = 500;
  const { erp, shop } = await withErp((call) => answer(call, status));
  await shop.fill(3);
  const [first] = await reach(shop, 'unresolved', 3);
  const metrics = await fetch(`${stack.service.url}/metrics`, {
    headers: { Authorization: 'Bearer t' },
  });
  expect(await metrics.text()).toContain('order_once_deliveries{state="unresolved"} 3');

  status = 200;
  await stack.json('deliveries', 'retry', first);
  expect(await reach(shop, 'completed', 1)).toEqual([first]);
  const own = erp.calls.filter((call) => keyOf(call) === first);
  expect([erp.calls.length, own.length, new Set(own.map(({ body }) => body)).size]).toEqual([
    7, 3, 1,
  ]);
  expect((await stack.json('deliveries', 'show', first)).attempts).toEqual(
    ['HTTP 500', 'HTTP 500', 'HTTP 200'].map((result, at) => ({
      number: at + 1,
      result,
      startedAt: expect.any(String),
      requestId: own[at].request.headers['x-request-id'],
    })),
  );
  expect(await stack.json('deliveries', 'list', shop.name, '--state', 'unresolved')).toHaveLength(
    2,
  );
  expect(
    await stack.json('deliveries', 'retry', '--tenant', shop.name, '--state', 'unresolved'),
  ).toEqual({ retried: 2 });
  await reach(shop, 'completed', 3);
});

test('a cancellation waits for its own order to be completed, and nothing else waits', async () => {
  const { erp, shop } = await withErp((call) => answer(call, erp.calls.length <= 2 ? 500 : 200));
  const [stuck] = await shop.fill(1);
  const [unresolved] = await reach(shop, 'unresolved', 1);
  await shop.cancel('k', stuck);
  const [other] = await shop.fill(1);
  await reach(shop, 'completed', 1);
  expect(erp.calls.map((call) => eventOf(call).order.id)).toEqual([stuck, stuck, other]);

  await stack.json('deliveries', 'resolve', unresolved);
  await reach(shop, 'completed', 3);
  expect(erp.calls.slice(3).map(eventOf)).toMatchObject([
    { type: 'order.cancelled', order: { id: stuck } },
  ]);
});

test('a redirect is not followed, and an endless answer is not read to its end', async () => {
  const { erp, shop } = await withErp((call) =>
    erp.calls.length === 1
      ? answer(call, 307, { Location: '/elsewhere' })
      : call.response.write(Buffer.alloc(2 ** 20)),
  );
  await shop.fill(2);
  await reach(shop, 'completed', 2);
  expect(erp.calls.map(({ request }) => request.url)).toEqual(['/in', '/in', '/in']);
});

test('an ERP that hangs holds no transaction, and delays neither orders nor other tenants', async () => {
  const [slow, fast] = await Promise.all([
    withErp(() => undefined),
    withErp((call) => answer(call, 200)),
  ]);
  await slow.shop.fill(50);
  await eventually(() => slow.erp.calls.length === 32);
  await fast.shop.fill(100);
  await reach(fast.shop, 'completed', 100);
  expect([outcome(await slow.shop.create('k')), slow.erp.calls.length]).toEqual(['201', 32]);
  const open = await stack.sql(
    `SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'order-once' AND xact_start < (SELECT min(created_at) FROM orders WHERE tenant_id = $1)`,
    [fast.shop.id],
  );
  expect(open).toEqual([]);
  expect((await stack.json('erp', 'remove', slow.shop.name)).unresolved).toBeGreaterThanOrEqual(50);
  slow.erp.down();
});

test('an outage is probed, not flooded, and removing the ERP during it loses nothing', async () => {
  // The orders come first, since one that came during a pause would rightly be tried at once.
  const shop = stack.shop();
  await shop.fill(3000);
  const { erp } = await withErp((call) => answer(call, 503), shop, '--from-start');
  await eventually(() => erp.calls.length >= 48);
  const { pending, unresolved } = await stack.json('erp', 'show', shop.name);
  await stack.json('erp', 'remove', shop.name);
  await reach(shop, 'unresolved', 3000);
  expect(pending + unresolved).toBe(3000);
  const rounds = await stack.sql(
    'SELECT count(*)::int, started_at FROM delivery_attempts WHERE tenant_id = $1 GROUP BY 2 ORDER BY 2',
    [shop.id],
  );
  // The first probes may begin while some of the first calls are still out, and have less room.
  expect([rounds[1].count <= 8, rounds[2].count]).toEqual([true, 8]);
  expect(rounds[2].started_at - rounds[1].started_at).toBeGreaterThanOrEqual(999);
});

describe('the schedule', () => {
  const budget = { deliveryMaxAttempts: 20, deliveryMaxAgeSeconds: 86_400 };
  const judge = (reply, budgetAttempts = 1, budgetAgeMs = 0) =>
    judgeReply({ budgetAttempts, budgetAgeMs } as never, reply, budget);

  test('starts at about a second, and its default attempts span the default day', () => {
    let [attempts, ageMs] = [1, 0];
    for (let next; (next = judge({ status: 0 }, attempts, ageMs)).state === 'pending'; attempts++)
      ageMs += next.retryInMs;
    expect(judge({ status: 500 }).retryInMs).toBeCloseTo(875, -2.5);
    expect(attempts).toBeGreaterThanOrEqual(19);
    expect(ageMs).toBeCloseTo(86_400_000);
  });

  test('retries what a retry can cure, no sooner than it was asked to', () => {
    const states = [302, 401, 403, 404, 408, 409, 429, 500, 599, 400, 413, 422].map(
      (status) => judge({ status }).state,
    );
    expect(states).toEqual(times(12, (n) => (n < 9 ? 'pending' : 'rejected')));
    expect(judge({ status: 429, retryAfter: '120' }).retryInMs).toBeGreaterThanOrEqual(120_000);
    expect(judge({ status: 429, retryAfter: '9'.repeat(400) }).state).toBe('unresolved');
  });
});
