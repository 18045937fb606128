import { eventually } from './support/processes.js';
import { caller, order, outcome, times, useStack, type Shop } from './support/stack.js';

const stack = useStack();

const CART = order({
  externalId: 'cart-1',
  customer: { externalId: 'account-1', email: 'buyer@example.com' },
  shippingAddress: { country: 'IE' },
  metadata: { channel: 'web' },
}) as any;

async function issue(shop: Pick<Shop, 'post'>, fields = {}) {
  const { status, body } = await shop.post('/order-tokens', {
    idempotencyKey: 'k',
    order: CART,
    ...fields,
  });
  expect(status).toBe(201);
  return { ...body, browser: caller(stack.service.url, body.token) };
}

test('a shopper may add what the shop left out, and the token is no part of the input', async () => {
  const shop = stack.shop();
  const { browser, token, expiresAt } = await issue(shop);
  expect((Date.parse(expiresAt) - Date.now()) / 60_000).toBeCloseTo(30, 0);
  expect(Buffer.from(token.split('.')[1], 'base64url').toString()).not.toMatch(
    /buyer|account|MUG|8\.5/,
  );

  const filled = {
    ...CART,
    note: 'Ring twice',
    customer: { ...CART.customer, name: 'A', phone: '1' },
    shippingAddress: { country: 'ie', city: 'Cork' },
    billingAddress: { country: 'FR' },
    expectedTotal: 17,
  };
  const first = await browser.create('k', filled);
  expect(first.status).toBe(201);
  for (const api of [shop, (await issue(shop)).browser])
    expect((await api.create('k', filled)).text).toBe(first.text);
  expect(outcome(await browser.create('k', CART))).toBe('422 IDEMPOTENCY_KEY_REUSED');
  await shop.expireKeys();
  expect(outcome(await browser.create('k', CART))).toBe('409 EXTERNAL_ID_CONFLICT');
});

test.each<[string, object]>([
  ['a price', { lines: [{ ...CART.lines[0], unitPrice: '0.01' }], expectedTotal: 17 }],
  ['a line', { lines: [...CART.lines, { sku: 'FREE', quantity: 1, unitPrice: 0 }] }],
  ['a discount', { adjustments: [{ type: 'discount', amount: 1 }] }],
  ['the currency', { currency: 'EUR' }],
  ['the externalId', { externalId: null }],
  ["the customer's account", { customer: { ...CART.customer, externalId: 'account-2' } }],
  ['an address that the shop gave', { customer: { ...CART.customer, email: 'other@example.com' } }],
  ['a field by leaving it out', { shippingAddress: null }],
  ['the country', { shippingAddress: { country: 'US' } }],
  ['the metadata', { metadata: { channel: 'web', paid: 'yes' } }],
  ['the purchase order', { poNumber: '1' }],
])('a token cannot change %s', async (_, change) => {
  const shop = stack.shop();
  expect(outcome(await (await issue(shop)).browser.create('k', { ...CART, ...change }))).toBe(
    '403 FORBIDDEN',
  );
  expect(await shop.stored()).toEqual({ orders: 0, keys: 0 });
});

test('a token cannot name an account where the shop named none', async () => {
  const { browser } = await issue(stack.shop(), { order: { ...CART, customer: null } });
  expect(outcome(await browser.create('k', CART))).toBe('403 FORBIDDEN');
});

test('a token cannot use another key, read, cancel, batch or issue tokens', async () => {
  const shop = stack.shop();
  const { browser } = await issue(shop);
  const { id } = (await browser.create('k', CART)).body;
  const answers = await Promise.all([
    browser.create('other', CART),
    ...[`/orders/${id}`, '/orders', '/events', '/operations/create_order?key=k'].map((path) =>
      browser.get(path),
    ),
    browser.cancel('k', id),
    browser.post('/orders/batch', { items: [{ idempotencyKey: 'k', order: CART }] }),
    browser.post('/order-tokens', { idempotencyKey: 'k', order: CART }),
  ]);
  expect(answers.map(outcome)).toEqual(times(8, () => '403 FORBIDDEN'));
});

test('a token dies on expiry, and another for the same key finds the order', async () => {
  const shop = stack.shop();
  const { browser } = await issue(shop, { expiresInSeconds: 2 });
  const first = await browser.create('k', CART);
  await eventually(async () => outcome(await browser.create('k', CART)) === '401 TOKEN_EXPIRED');
  expect([first.status, (await (await issue(shop)).browser.create('k', CART)).text]).toEqual([
    201,
    first.text,
  ]);
});

test('a token dies on tampering, and with its API key', async () => {
  const shop = stack.shop();
  const { browser, token } = await issue(shop);
  const [header, claims, signature] = token.split('.');
  const edit = (part: string, change: object) =>
    Buffer.from(
      JSON.stringify({ ...JSON.parse(Buffer.from(part, 'base64url').toString()), ...change }),
    ).toString('base64url');
  for (const forged of [
    [header, edit(claims, { fixed: [] }), signature],
    [header, edit(claims, { exp: 1 }), signature],
    [edit(header, { kid: stack.shop().apiKeyId }), claims, signature],
    [edit(header, { alg: 'none' }), claims, ''],
    [edit(header, { alg: 'none' }), claims, signature],
    [header, claims, signature.slice(0, -1) + String.fromCharCode(signature.charCodeAt(42) + 1)],
  ]) {
    expect(outcome(await caller(stack.service.url, forged.join('.')).create('k', CART))).toBe(
      '401 UNAUTHENTICATED',
    );
  }
  expect(outcome(await browser.create('k', CART))).toBe('201');
  await stack.json('api-key', 'revoke', shop.apiKeyId);
  expect(outcome(await browser.create('k', CART))).toBe('401 UNAUTHENTICATED');
});

test.each<[string, object]>([
  ['/order/externalId', { order: order() }],
  ['/order/tax', { order: { ...CART, tax: '0.001' } }],
  ['/idempotencyKey', { idempotencyKey: 'é' }],
  ['/expiresInSeconds', { expiresInSeconds: 86_401 }],
])('no token is issued with a bad %s', async (pointer, fields) => {
  const { body } = await stack
    .shop()
    .post('/order-tokens', { idempotencyKey: 'k', order: CART, ...fields });
  expect(body.errors).toMatchObject([{ pointer }]);
});
