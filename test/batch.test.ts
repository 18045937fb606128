import { order, ORDER, outcome, times, useStack } from './support/stack.js';

const stack = useStack({ IDEMPOTENCY_WAIT_MS: 0 });
const item = (idempotencyKey: unknown, fields = {}) => ({ idempotencyKey, order: order(fields) });

test('a batch and POST /orders share their keys', async () => {
  const shop = stack.shop();
  const single = await shop.create('a');
  const [replay, fresh] = await shop.batch([item('a'), item('"b"')]);
  const expiresAt = single.get('Idempotency-Key-Expires');
  expect(replay).toEqual({
    idempotencyKey: 'a',
    status: 201,
    replayed: true,
    body: single.body,
    expiresAt,
  });
  expect(fresh).toMatchObject({ idempotencyKey: '"b"', status: 201, replayed: false });
  expect((await shop.create('"\\"b\\""')).body).toEqual(fresh.body);
});

test('late retries among new orders each find their own, with an externalId or without', async () => {
  const shop = stack.shop();
  const items = times(12, (n) => item(`k${n}`, { externalId: n % 2 ? n : null, note: `${n}` }));
  const isEarly = (_: unknown, n: number) => n % 3 > 0;
  const first = await shop.batch(items.filter(isEarly));
  await shop.expireKeys();
  const late = await shop.batch(items);
  expect(late.map(outcome)).toEqual(items.map((_, n) => (isEarly(_, n) ? '200' : '201')));
  expect(late.filter(isEarly).map(({ body }) => body)).toEqual(first.map(({ body }) => body));
  expect(await shop.count('orders')).toBe(12);
});

test('each item stands or falls alone', async () => {
  const shop = stack.shop();
  const results = await shop.batch([
    item('a'),
    item('b', { currency: 'pounds' }),
    item('c', { expectedTotal: 1 }),
    item(undefined),
    item(7),
    null,
    { ...item('d'), colour: 'red' },
    { idempotencyKey: 'e' },
    item('f', { note: 'n'.repeat(2 ** 21) }),
    item('g'),
  ]);
  expect(results.map(outcome)).toEqual([
    '201',
    '400 VALIDATION_FAILED',
    '400 TOTAL_MISMATCH',
    '400 IDEMPOTENCY_KEY_REQUIRED',
    '400 IDEMPOTENCY_KEY_INVALID',
    ...times(3, () => '400 VALIDATION_FAILED'),
    '413 PAYLOAD_TOO_LARGE',
    '201',
  ]);
  expect(results[1].body.errors[0].pointer).toBe('/currency');
  expect(await shop.stored()).toEqual({ orders: 2, keys: 2 });
});

test('of two items with one key or one externalId, the earlier wins, however large the batch', async () => {
  const shop = stack.shop();
  const lines = times(100, () => ({ name: 'n'.repeat(400), quantity: 1, unitPrice: 1 }));
  for (let round = 0; round < 5; round++) {
    const filler = times(30, (n) => item(`${round}-${n}`, { lines }));
    const [a, b, c] = ['a', 'b', 'c'].map((key) => `${key}${round}`);
    const first = item(a, { externalId: round });
    const results = await shop.batch([
      ...filler,
      first,
      item(b, { externalId: round, note: 'later' }),
      first,
      item(a, { note: 'later' }),
      item(c, { externalId: round }),
    ]);
    expect(results.slice(30).map(outcome)).toEqual([
      '201',
      '409 EXTERNAL_ID_CONFLICT',
      '201',
      '422 IDEMPOTENCY_KEY_REUSED',
      '200',
    ]);
    expect(results.slice(30).map(({ replayed }) => replayed)).toEqual([
      false,
      false,
      true,
      false,
      false,
    ]);
  }
});

test('a later item does not get in ahead of an earlier one that must be retried', async () => {
  const shop = stack.shop();
  const release = await stack.hold();
  const held = shop.create('a');
  await stack.blocked();
  const results = await shop.batch([
    item('a', { externalId: 'e' }),
    item('b', { externalId: 'e' }),
  ]);
  expect(results.map(outcome)).toEqual(times(2, () => '409 IDEMPOTENCY_KEY_IN_USE'));
  await release();
  expect([(await held).status, await shop.count('orders')]).toEqual([201, 1]);
});

test('a batch holds 1 to 100 items and 8 MiB', async () => {
  const shop = stack.shop();
  for (const items of [[], times(101, (n) => item(`${n}`)), ORDER, undefined]) {
    expect((await shop.post('/orders/batch', { items })).body.errors).toMatchObject([
      { pointer: '/items' },
    ]);
  }
  const tooLarge = await shop.post('/orders/batch', { items: ['x'.repeat(2 ** 23)] });
  expect(outcome(tooLarge)).toBe('413 PAYLOAD_TOO_LARGE');
  expect(await shop.count('orders')).toBe(0);
});
