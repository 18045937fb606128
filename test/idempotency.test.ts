import { contractSuite, type Instances } from './support/contract.js';
import { serve } from './support/processes.js';
import { caller, order, ORDER, outcome, times, useStack, type Shop } from './support/stack.js';

const stack = useStack({ IDEMPOTENCY_WAIT_MS: 5000 });
const instances = { another: () => stack.serve(), second: stack.second } as Instances;

beforeAll(async () => {
  instances.usual = stack.service;
  instances.impatient = await serve(stack.env({ IDEMPOTENCY_WAIT_MS: 0 }));
});

const operations = [
  {
    name: 'create_order',
    status: 201,
    event: 'order.created',
    intent: async () => ({ path: '/orders', body: ORDER, other: order({ note: 'other' }) }),
  },
  {
    name: 'sync_order',
    status: 201,
    event: 'order.created',
    intent: async () => {
      const update = (revision: number) => ({ revision, order: order({ externalId: 'e' }) });
      return { path: '/orders/sync', body: update(1), other: update(2) };
    },
  },
  {
    name: 'amend_order',
    status: 200,
    event: 'order.amended',
    intent: async (shop: Shop) => {
      const path = `/orders/${(await shop.create('first')).body.id}/amend`;
      const amendment = (note: string) => ({ expectedVersion: 1, order: order({ note }) });
      return { path, body: amendment('one'), other: amendment('other') };
    },
  },
  {
    name: 'acknowledge_order',
    status: 200,
    event: 'order.acknowledged',
    intent: async (shop: Shop) => {
      const path = `/orders/${(await shop.create('first')).body.id}/acknowledge`;
      return {
        path,
        body: { version: 1, outcome: 'rejected' },
        other: { version: 1, outcome: 'accepted' },
      };
    },
  },
  {
    name: 'cancel_order',
    status: 200,
    event: 'order.cancelled',
    intent: async (shop: Shop) => {
      const path = `/orders/${(await shop.create('first')).body.id}/cancel`;
      return { path, body: { reason: 'one' }, other: { reason: 'other' } };
    },
  },
];

describe.each(operations)('$name', ({ event, ...operation }) => {
  contractSuite(stack, instances, {
    ...operation,
    invalid: '400 VALIDATION_FAILED',
    stall: 'LOCK TABLE orders IN SHARE MODE',
    locationOf: ({ id }) => `/orders/${id}`,
    effects: async ({ id }) =>
      (await stack.sql('SELECT FROM events WHERE tenant_id = $1 AND type = $2', [id, event]))
        .length,
    stored: async (shop) => ({
      records: await shop.count('orders'),
      keys: await shop.count('idempotency_keys'),
    }),
  });
});

test("another tenant's retry reveals nothing", async () => {
  const [ours, theirs] = [stack.shop(), stack.shop()];
  const first = await ours.create('k', order({ externalId: 'e' }));
  expect(await theirs.lookUp('k')).toEqual({ state: 'absent' });
  expect(outcome(await theirs.get(`/orders/${first.body.id}`))).toBe('404 NOT_FOUND');
  expect(outcome(await theirs.cancel('k', first.body.id))).toBe('404 NOT_FOUND');

  const own = await theirs.create('k', order({ externalId: 'e' }));
  expect([own.status, own.get('Idempotent-Replayed')]).toEqual([201, undefined]);
  expect(own.body.id).not.toBe(first.body.id);
  expect([await ours.stored(), await theirs.stored()]).toEqual(
    times(2, () => ({ orders: 1, keys: 1 })),
  );
  expect((await ours.create('k', order({ externalId: 'e' }))).text).toBe(first.text);
});

test('a key is scoped by operation, and a replay outlasts a change to the order', async () => {
  const shop = stack.shop();
  const created = await shop.create('k');
  expect((await shop.cancel('k', created.body.id)).body).toEqual({
    ...created.body,
    status: 'cancelled',
  });
  expect((await shop.create('k')).text).toBe(created.text);
});

test("a cancellation's fingerprint covers the order's id, in any letter case", async () => {
  const shop = stack.shop();
  const [one, two] = await shop.fill(2);
  await shop.cancel('k', one);
  expect(
    (await shop.cancel('k', one.toUpperCase(), { reason: '' })).get('Idempotent-Replayed'),
  ).toBe('true');
  expect(outcome(await shop.cancel('k', two))).toBe('422 IDEMPOTENCY_KEY_REUSED');
});

test('cancelling a cancelled order under a new key changes nothing', async () => {
  const shop = stack.shop();
  const [id] = await shop.fill(1);
  await shop.cancel('a', id, { reason: 'first' });
  const before = (await shop.get(`/orders/${id}`)).body;
  const again = await Promise.all(times(5, (n) => shop.cancel(`b${n}`, id, { reason: 'second' })));
  expect(again.map(outcome)).toEqual(times(5, () => '200'));
  expect((await shop.get(`/orders/${id}`)).body).toEqual({ ...before, cancelReason: 'first' });
  expect(await shop.count('events')).toBe(2);
});

test('a caller without orders:read learns the state of a key and no more', async () => {
  const shop = stack.shop();
  const { apiKey } = await stack.json(
    'api-key',
    'create',
    shop.name,
    '--permissions',
    'orders:create',
  );
  const writer = caller(stack.service.url, apiKey);
  const { body } = await writer.create('k');
  expect(await writer.lookUp('k')).toEqual({ state: 'completed' });
  expect((await writer.lookUp('k', 'cancel_order')).code).toBe('FORBIDDEN');
  for (const path of ['/orders', `/orders/${body.id}`, '/events']) {
    expect(outcome(await writer.get(path))).toBe('403 FORBIDDEN');
  }
});

test('look-ups never make an attempt find its key busy', async () => {
  const shop = stack.shop();
  for (let n = 0; n < 25; n++) {
    const [created] = await Promise.all([
      shop.at(instances.impatient).create(`k${n}`),
      ...times(4, () => shop.lookUp(`k${n}`)),
    ]);
    expect(outcome(created)).toBe('201');
  }
});
