import { answer, startHttpServer } from '../support/http-server.js';
import { eventually } from '../support/processes.js';
import { order, times, useStack } from '../support/stack.js';

const stack = useStack({ DELIVERY_TIMEOUT_MS: 500 });

test('every event is booked once by key, through a failing ERP and two killed instances', async () => {
  const shop = stack.shop();
  const second = await stack.serve();
  const booked = new Map<string, string>();
  const tried = new Set<string>();
  const disagreements: string[] = [];
  const erp = await startHttpServer((call) => {
    const key = call.request.headers['idempotency-key'] as string;
    const fault = tried.has(key)
      ? 'none'
      : ['drop', 'hang', 429, 500, 'none'][tried.add(key).size % 5];
    if (typeof fault === 'number') return answer(call, fault, { 'Retry-After': '1' });
    if (fault === 'hang') return;
    if ((booked.get(key) ?? call.body) !== call.body) disagreements.push(key);
    booked.set(key, call.body);
    return fault === 'drop' ? call.response.destroy() : answer(call, 200);
  });
  await stack.json('erp', 'set', shop.name, '--url', erp.url);
  const ids = await shop.fill(120);
  await Promise.all(ids.slice(0, 20).map((id) => shop.cancel(id, id)));

  await eventually(() => erp.calls.length >= 40);
  await Promise.all([stack.service.kill(), second.kill()]);
  erp.down();
  const [survivor] = await Promise.all([stack.serve(), stack.serve()]);
  await eventually(() =>
    stack
      .sql(`SELECT FROM delivery_attempts WHERE result = 'ECONNREFUSED'`)
      .then((rows) => rows.length),
  );
  await erp.up();
  await eventually(
    async () =>
      (await stack.sql(`SELECT FROM deliveries WHERE state = 'completed'`)).length === 140,
    45_000,
  );

  const { events } = (await shop.at(survivor).get('/events', { limit: 1000 })).body;
  expect(booked).toEqual(new Map(events.map((event) => [event.id, JSON.stringify(event)])));
  expect(disagreements).toEqual([]);
  const inOrder = [...booked.values()]
    .map((body) => JSON.parse(body))
    .map((event) => `${event.order.id} ${event.type}`);
  for (const id of ids.slice(0, 20)) {
    expect(inOrder.indexOf(`${id} order.created`)).toBeLessThan(
      inOrder.indexOf(`${id} order.cancelled`),
    );
  }
});

test('through kills, lost answers, refusals and a lapsed login, every order ends at its latest version or is listed', async () => {
  const shop = stack.shop();
  const instances = [await stack.serve(), await stack.serve()];
  const [seen, booked, faults] = [new Set<string>(), new Map<string, any>(), [] as string[]];
  const rank = ({ version, status }) => version + (status === 'cancelled' ? 0.5 : 0);
  let lapsed = false;
  const erp = await startHttpServer((call) => {
    const { id, type, order: sent } = JSON.parse(call.body);
    const has = booked.get(sent.id);
    if (lapsed) return answer(call, 401);
    if (seen.has(id)) return answer(call, 200);
    if (type !== 'order.cancelled' && sent.note.startsWith('bad')) return answer(call, 422);
    if (has && rank(sent) <= rank(has)) faults.push(`${type} of ${sent.id}`);
    booked.set(sent.id, sent);
    return seen.add(id).size % 6 ? answer(call, 200) : call.response.destroy();
  });
  await stack.json('erp', 'set', shop.name, '--url', erp.url);

  // Each order has three versions, good or bad in every combination, and half are cancelled.
  const api = shop.at(instances[0]);
  const version = (n: number, v: number) =>
    order({ note: `${(n >> v) & 1 ? 'bad' : 'good'} ${v}` });
  await Promise.all(
    times(64, async (n) => {
      const { id } = (await api.create(`${n}`, version(n, 0))).body;
      for (const v of [1, 2])
        await api.post(
          `/orders/${id}/amend`,
          { expectedVersion: v, order: version(n, v) },
          `${n}-${v}`,
        );
      if (n & 8) await api.cancel(id, id);
    }),
  );
  await eventually(() => erp.calls.length >= 30);
  lapsed = true;
  await Promise.all(instances.map((instance) => instance.kill()));
  const [survivor] = await Promise.all([stack.serve(), stack.serve()]);
  await eventually(
    async () =>
      (await stack.sql(`SELECT FROM delivery_attempts WHERE result = 'HTTP 401'`)).length >= 16,
  );
  lapsed = false;
  await eventually(async () => (await stack.json('erp', 'show', shop.name)).pending === 0, 50_000);

  const deliveries = await stack.json('deliveries', 'list', shop.name, '--limit', '1000');
  const { orders } = (await shop.at(survivor).get('/orders')).body;
  expect([faults, orders.length, deliveries.length]).toEqual([[], 64, 64 * 3 + 32]);
  for (const each of orders) {
    const open = deliveries.filter(
      ({ orderId, state }) => orderId === each.id && state !== 'completed' && state !== 'dismissed',
    );
    const [n, cancelled] = [Number(each.idempotencyKey), each.status === 'cancelled'];
    const refused = !cancelled && each.note.startsWith('bad');
    expect(open.map(({ state }) => state)).toEqual(refused ? ['rejected'] : []);
    expect([booked.has(each.id), refused ? each : booked.get(each.id)]).toEqual([
      n % 16 !== 7,
      each,
    ]);
  }
});
