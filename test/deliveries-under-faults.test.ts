import { answer, startHttpServer } from './support/http-server.js';
import { eventually } from './support/processes.js';
import { useStack } from './support/stack.js';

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
