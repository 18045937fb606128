// Data that release 0.1.0 wrote must open whole, for good.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { answer, startHttpServer } from './support/http-server.js';
import { cleanUp, cli, cliJson, eventually, serve } from './support/processes.js';
import { caller, createDatabase, outcome } from './support/stack.js';

const released = JSON.parse(readFileSync('test/fixtures/format-1.json', 'utf8'));
const atVersion1 = (order: object) => ({ ...order, version: 1 });
let [env, url]: any[] = [];
let api: ReturnType<typeof caller>;
let client: pg.Client;
const deliveries = () => cliJson(['deliveries', 'list', released.tenant], env);

beforeAll(async () => {
  const database = await createDatabase('template0');
  env = { DATABASE_URL: database.url };
  client = new pg.Client(database.directUrl);
  await client.connect();
  await client.query(readFileSync('test/fixtures/format-1.sql', 'utf8'));
  await cliJson(['migrate'], env);
  // Its address is a port that anything may have by now.
  await client.query(`RESET search_path; UPDATE erps SET paused_until = 'infinity'`);
  ({ url } = await serve(env));
  api = caller(url, released.apiKey);
});

afterAll(() => Promise.all([cleanUp(), client.end()]));

test('every answer is replayed byte for byte', async () => {
  for (const { key, path, body, status, text, location, expires } of released.requests) {
    const replay = await api.post(path, body, key);
    expect([
      replay.status,
      replay.text,
      replay.get('Location'),
      replay.get('Idempotency-Key-Expires'),
    ]).toEqual([status, text, location, expires]);
  }
});

test('orders, events, cursors and deliveries read as they did, and the new filters find them', async () => {
  const orders = released.orders.map(atVersion1);
  const events = released.events.map((event) => ({
    ...event,
    sequence: event.type === 'order.created' ? 1 : 2,
    order: atVersion1(event.order),
  }));
  expect((await api.get('/orders')).body.orders).toEqual(orders);
  expect((await api.get('/orders', { cursor: released.listCursor })).body.orders).toEqual(
    orders.slice(2),
  );
  expect((await api.get('/events')).body.events).toEqual(events);
  expect((await api.get('/events', { cursor: released.feedCursor })).body.events).toEqual(
    events.slice(4),
  );
  expect(await deliveries()).toMatchObject(released.deliveries);
  expect(new Set(released.deliveries.map(({ state }) => state)).size).toBe(4);

  const filter = {
    customerEmail: 'renee@example.com',
    placedTo: '2026-03-01T00:00:00Z',
    acknowledgement: 'none',
  };
  expect((await api.get('/orders', filter)).body.orders).toEqual([orders.at(-1)]);
});

test('deliveries carry on, and the cancellation of a refused order is sent', async () => {
  const erp = await startHttpServer((call) => answer(call, 204));
  await cliJson(['erp', 'set', released.tenant, '--url', erp.url], env);
  const isRefused = ({ externalId, type }) => externalId === 'refused' && type === 'order.created';
  const open = released.deliveries.filter(
    ({ state }) => state === 'pending' || state === 'unresolved',
  );
  // One that was pending may have gone by itself, and is then refused a retry.
  for (const { id } of open) await cli(['deliveries', 'retry', id], env);
  await eventually(async () =>
    (await deliveries()).every(
      (each) => each.state === (isRefused(each) ? 'dismissed' : 'completed'),
    ),
  );
  expect(erp.calls.map(({ body }) => JSON.parse(body).id).toSorted()).toEqual(
    open.map(({ id }) => id).toSorted(),
  );
});

test('after a purge, each late retry finds its order', async () => {
  await client.query(`UPDATE idempotency_keys SET expires_at = now() - interval '1 s'`);
  expect(await cliJson(['purge'], env)).toEqual({ deleted: released.requests.length });
  for (const { key, path, body, text } of released.requests) {
    expect(await api.post(path, body, key)).toMatchObject({
      status: 200,
      body: { id: JSON.parse(text).id, version: 1 },
    });
  }
  expect((await api.get('/events')).body.events).toHaveLength(released.events.length);
});

test('an order token still works, and an API key gains no permission', async () => {
  const created = await caller(url, released.token).create('cart', {
    ...released.cart,
    note: 'Ring twice',
  });
  expect(outcome(created)).toBe('201');
  const amendment = { expectedVersion: 1, order: released.cart };
  expect(outcome(await api.post(`/orders/${created.body.id}/amend`, amendment, 'k'))).toBe(
    '403 FORBIDDEN',
  );
});

test('an old order can be amended, and its first event stays as it was', async () => {
  const { apiKey } = await cliJson(['api-key', 'create', released.tenant], env);
  const [{ body, text }] = released.requests;
  const amendment = { expectedVersion: 1, order: { ...body, note: 'Amended' } };
  expect(
    (await caller(url, apiKey).post(`/orders/${JSON.parse(text).id}/amend`, amendment, 'k')).body
      .version,
  ).toBe(2);
  const [first] = released.events;
  expect((await api.get('/events')).body.events[0]).toEqual({
    ...first,
    sequence: 1,
    order: atVersion1(first.order),
  });
});
