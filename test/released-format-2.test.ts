// Data that release 0.2.0 wrote must open whole, for good. Each order is named after its deliveries.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { eventOf } from './support/erp.js';
import { answer, startHttpServer } from './support/http-server.js';
import { cleanUp, cliJson, eventually, serve } from './support/processes.js';
import { caller, createDatabase } from './support/stack.js';

const released = JSON.parse(readFileSync('test/fixtures/format-2.json', 'utf8'));
let [env, erp]: any[] = [];
let api: ReturnType<typeof caller>;
let client: pg.Client;

beforeAll(async () => {
  const database = await createDatabase('template0');
  env = { DATABASE_URL: database.url };
  erp = await startHttpServer((call) => answer(call, 204));
  client = new pg.Client(database.directUrl);
  await client.connect();
  await client.query(readFileSync('test/fixtures/format-2.sql', 'utf8'));
  await client.query('RESET search_path; ANALYZE');
  await client.query('UPDATE erps SET url = $1', [erp.url]);
  await cliJson(['migrate'], env);
  // The ERP had asked for an hour's wait. Once the service runs, this would need the ERP's lock.
  await client.query(
    `UPDATE deliveries SET due_at = now() WHERE state = 'pending' AND attempts > 0`,
  );
  api = caller((await serve(env)).url, released.apiKey);
});

afterAll(() => Promise.all([cleanUp(), client.end()]));

async function expectUnchanged() {
  expect((await api.get('/orders')).body.orders).toEqual(released.orders);
  const counts = {};
  expect((await api.get('/events')).body).toMatchObject({ cursor: released.feedCursor });
  expect((await api.get('/events')).body.events).toEqual(
    released.events.map((event) => {
      counts[event.order.id] = (counts[event.order.id] ?? 0) + 1;
      return { ...event, sequence: counts[event.order.id] };
    }),
  );
}

test('orders and events read as they did, and every answer is replayed byte for byte', async () => {
  await expectUnchanged();
  for (const { key, path, body, status, text } of released.requests) {
    expect(await api.post(path, body, key)).toMatchObject({ status, text });
  }
});

test("the migration removes the personal data from that release's statistics", async () => {
  expect(
    (await client.query(`SELECT attname FROM pg_stats WHERE pg_stats::text ILIKE '%renée%'`)).rows,
  ).toEqual([]);
});

test('after a purge, each late retry succeeds and changes nothing', async () => {
  await client.query('DELETE FROM idempotency_keys');
  for (const { key, path, body } of released.requests) {
    expect([key, (await api.post(path, body, key)).status]).toEqual([key, 200]);
  }
  await expectUnchanged();
});

test('deliveries in every state go on, and none takes the ERP back', async () => {
  for (const state of ['unresolved', 'rejected'])
    await cliJson(['deliveries', 'retry', '--tenant', released.tenant, '--state', state], env);
  await eventually(
    async () => (await cliJson(['erp', 'show', released.tenant], env)).pending === 0,
  );
  const sent = {};
  for (const { order, sequence } of erp.calls.map(eventOf))
    (sent[order.externalId] ??= []).push(sequence);
  expect(sent).toEqual({
    'booked-late': [2],
    rejected: [1],
    unresolved: [1, 2],
    'backing-off': [1, 2],
    out: [1, 2],
  });
});
