import { order, outcome, times, useStack, type Shop } from './support/stack.js';

const stack = useStack();
const line = (fields: object) =>
  order({ lines: [{ sku: 'A', quantity: 1, unitPrice: 1, ...fields }] });
let [shop, accepting]: Shop[] = [];

beforeAll(() => {
  [shop, accepting] = [stack.shop(), stack.shop()];
});

test('an order is read back normalised, with defaults and totals filled in', async () => {
  const own = stack.shop();
  const created = await own.create('k', {
    externalId: 7001,
    currency: 'eur',
    placedAt: '2027-03-01T00:30:00.1239+01:00',
    note: ' ',
    customer: { name: ' Rene\u0301e ', email: 'not an address', phone: null },
    shippingAddress: { country: 'xk' },
    billingAddress: { city: '' },
    lines: [
      { sku: 12, quantity: 3, unitPrice: '4.10', discount: 0.3, metadata: { ' Gift ': '' } },
      { name: 'Cord', quantity: '1.50', unit: 'MTR', unitPrice: '.335' },
    ],
    adjustments: [
      { type: 'fee', amount: 2 },
      { type: 'discount', amount: '1.5' },
      { type: 'rounding', amount: -0.01 },
    ],
    tax: 1,
    expectedTotal: 13.99,
  });
  const { id, createdAt } = created.body;
  expect(created.text).toBe(
    `{"id":"${id}","externalId":"7001","status":"received","currency":"EUR","total":"13.99","createdAt":"${createdAt}","version":1}`,
  );
  expect((await own.get(`/orders/${id}`)).body).toEqual({
    id,
    createdAt,
    version: 1,
    status: 'received',
    idempotencyKey: 'k',
    externalId: '7001',
    currency: 'EUR',
    placedAt: '2027-02-28T23:30:00.123Z',
    customer: { name: 'Renée', email: 'not an address' },
    shippingAddress: { country: 'XK' },
    lines: [
      {
        sku: '12',
        quantity: '3',
        unitPrice: '4.1',
        discount: '0.30',
        total: '12.00',
        metadata: { ' Gift ': '' },
      },
      {
        name: 'Cord',
        quantity: '1.5',
        unit: 'MTR',
        unitPrice: '0.335',
        discount: '0.00',
        total: '0.50',
      },
    ],
    adjustments: [
      { type: 'fee', amount: '2.00' },
      { type: 'discount', amount: '1.50' },
      { type: 'rounding', amount: '-0.01' },
    ],
    tax: '1.00',
    pricesIncludeTax: false,
    subtotal: '12.50',
    total: '13.99',
  });
  const view = await stack.sql('SELECT line_number, total FROM order_lines WHERE order_id = $1', [
    id,
  ]);
  expect(view).toEqual([
    { line_number: 1, total: '12.00' },
    { line_number: 2, total: '0.50' },
  ]);
});

test.each<[string, object | string]>([
  ['/colour', order({ colour: 'red' })],
  ['/a~1b~0', order({ 'a/b~': null })],
  ['/constructor', order({ constructor: 1 })],
  [
    '/__proto__',
    '{"__proto__":{},"currency":"GBP","lines":[{"sku":"A","quantity":1,"unitPrice":1}]}',
  ],
  ['/customer/age', order({ customer: { age: null } })],
  ['/customer', order({ customer: [{ name: 'A' }] })],
  ['/currency', order({ currency: 'XAU' })],
  ['/currency', order({ currency: 'XXX' })],
  ['/currency', order({ currency: null })],
  ['/lines', order({ lines: [] })],
  ['/lines', order({ lines: times(2001, () => ({})) })],
  ['/lines/0', order({ lines: [[]] })],
  ['/lines/0', order({ lines: [null] })],
  ['/lines/0/sku', line({ sku: ' ' })],
  ['/lines/0/sku', line({ sku: 1.5 })],
  ['/lines/0/sku', line({ sku: 2 ** 53 })],
  ['/lines/0/name', line({ name: '😀'.repeat(501) })],
  ['/lines/0/name', line({ name: 'a\0b' })],
  ['/lines/0/name', line({ name: '\ud800' })],
  ['/lines/0/name', line({ name: 5 })],
  ['/lines/0/quantity', line({ quantity: 0 })],
  ['/lines/0/quantity', line({ quantity: '-0.0' })],
  ['/lines/0/quantity', line({ quantity: -1 })],
  ['/lines/0/quantity', line({ quantity: '0.0000001' })],
  ['/lines/0/quantity', line({ quantity: 1e12 })],
  ['/lines/0/quantity', line({ quantity: true })],
  ['/lines/0/unitPrice', line({ unitPrice: '12,50' })],
  ['/lines/0/unitPrice', line({ unitPrice: '1e12' })],
  ['/lines/0/unitPrice', line({ unitPrice: '0.30000000000000004' })],
  ['/lines/0/unitPrice', line({ unitPrice: 123456789012.1234 })],
  ['/lines/0/unitPrice', '{"currency":"GBP","lines":[{"sku":"A","quantity":1,"unitPrice":1e999}]}'],
  ['/lines/0/discount', line({ discount: '1.01' })],
  ['/lines/0/metadata', line({ metadata: Object.fromEntries(times(11, (n) => [n, ''])) })],
  ['/lines', line({ quantity: 1e11, unitPrice: 1e4 })],
  ['/tax', order({ tax: '0.001' })],
  ['/tax', order({ currency: 'JPY', tax: 0.5 })],
  ['/pricesIncludeTax', order({ pricesIncludeTax: 'true' })],
  ['/adjustments/0/type', order({ adjustments: [{ type: 'tip', amount: 1 }] })],
  ['/adjustments/0/amount', order({ adjustments: [{ type: 'discount', amount: -1 }] })],
  ['/adjustments', order({ adjustments: [{ type: 'discount', amount: 17.01 }] })],
  ['/externalId', order({ externalId: '' })],
  ['/externalId', order({ externalId: ' \t' })],
  ['/externalId', order({ externalId: 'x'.repeat(129) })],
  ['/placedAt', order({ placedAt: '2027-01-02T09:15:00' })],
  ['/placedAt', order({ placedAt: '2027-02-29T09:15:00Z' })],
  ['/placedAt', order({ placedAt: '2027-01-02T24:00:00Z' })],
  ['/placedAt', order({ placedAt: '1899-12-31T23:59:59Z' })],
  ['/shippingAddress/country', order({ shippingAddress: { country: 'EN' } })],
  ['/shippingAddress/country', order({ shippingAddress: { country: 'ß' } })],
  ['/metadata/n', order({ metadata: { n: 2 ** 53 } })],
  ['/metadata/n', order({ metadata: { n: [] } })],
  ['/placedAt', order({ placedAt: '2016-12-31T23:59:60Z' })],
  ['/placedAt', order({ placedAt: '2027-01-02T09:15:00[Europe/Paris]' })],
  ['/placedAt', order({ placedAt: '2027-01-02 09:15:00 CET' })],
  ['/metadata/\0', order({ metadata: { '\0': '' } })],
  ['/lines', '{"currency":"GBP","lines":[{"sku":"A","quantity":1,"unitPrice":1}],"lines":[]}'],
  ['/lines/1/sku', '{"note":"\\":{[,","lines":[{"sku":"sku"},{"sku":"A", "s\\u006bu" : "B"}]}'],
  ['', []],
  ['', 'null'],
])('%j is named when it is wrong (case %#)', async (pointer, body) => {
  const response = await shop.create('k', body);
  expect(outcome(response)).toBe('400 VALIDATION_FAILED');
  expect(response.body.errors).toEqual([{ pointer, message: expect.any(String) }]);
  expect(await shop.stored()).toEqual({ orders: 0, keys: 0 });
});

test.each<[object, object]>([
  [
    line({ unitPrice: 0.1 + 0.2, quantity: '2.5E+1', discount: '0E-8' }),
    line({ unitPrice: '0.3', quantity: 25 }),
  ],
  [order({ expectedTotal: 16.999999999999996 }), order()],
  [line({ sku: Number.MAX_SAFE_INTEGER }), line({ sku: '9007199254740991' })],
  [line({ metadata: { a: null } }), line({})],
  [
    order({ metadata: { a: false, b: -2.5, c: 0.1 + 0.2, d: 1e-7, e: null } }),
    order({ metadata: { a: 'false', b: '-2.5', c: '0.30000000000000004', d: '0.0000001' } }),
  ],
  [order({ billingAddress: { country: 'uk' } }), order({ billingAddress: { country: 'GB' } })],
  [order({ metadata: { lat: 1 / 3 } }), order({ metadata: { lat: '0.3333333333333333' } })],
  [order({ billingAddress: { name: 'B', country: '' } }), order({ billingAddress: { name: 'B' } })],
  [order({ billingAddress: { country: 'ic' } }), order({ billingAddress: { country: 'IC' } })],
  [order({ billingAddress: { country: 'ta' } }), order({ billingAddress: { country: 'TA' } })],
])('%j is the same input as %j', async (sent, sameAs) => {
  const key = crypto.randomUUID();
  const first = await accepting.create(key, sent);
  expect([first.status, (await accepting.create(key, sameAs)).text]).toEqual([201, first.text]);
});

test.each<[string, object]>([
  ['at most 2 decimals in GBP; round it', order({ tax: 1.237625 })],
  ['at most 0 decimals in JPY', order({ currency: 'JPY', expectedTotal: '17.00001' })],
  ['round it to 6', line({ unitPrice: 10 / 3 })],
  ['round it to 6', line({ unitPrice: 123456789.1234567 })],
  ['send a string', line({ unitPrice: 123456789012.1234 })],
  ['adjustment of type discount', line({ unitPrice: -2 })],
  ['a current ISO 4217', order({ currency: 'HRK' })],
])(
  'a refusal gives the limit that applies, and the way out: %s (case %#)',
  async (advice, body) => {
    expect((await shop.create('k', body)).body.errors[0].message).toContain(advice);
  },
);

test('a refusal lists the first hundred errors', async () => {
  expect(
    (await shop.create('k', order({ lines: times(2000, () => ({})) }))).body.errors,
  ).toHaveLength(100);
});

test.each<[string, object]>([
  ['3', { ...line({ unitPrice: 2.5 }), currency: 'JPY' }],
  ['1.001', { ...line({ unitPrice: '1.0005' }), currency: 'IQD' }],
  ['1.0000', { ...line({}), currency: 'CLF' }],
  ['1', { ...line({}), currency: 'XOF' }],
  ['1.00', { ...line({}), currency: 'XCG' }],
  ['1.01', line({ unitPrice: 1.005 })],
  ['0.00', line({ unitPrice: '-0', name: '😀'.repeat(500) })],
  ['1.00', { ...line({ name: 'e\u0301'.repeat(500) }), tax: '5.000', pricesIncludeTax: true }],
  ['999999999998999.00', line({ quantity: 1000, unitPrice: '999999999998.999' })],
  ['2000.00', order({ lines: times(2000, () => ({ sku: 'A', quantity: 1, unitPrice: 1 })) })],
])('the total is %s (case %#)', async (total, body) => {
  expect((await stack.shop().create('k', body)).body).toMatchObject({ total });
});

test('expectedTotal is checked on a retry too, and is no part of the input', async () => {
  const own = stack.shop();
  await own.create('k');
  const wrong = await own.create('k', order({ expectedTotal: 0 }));
  expect([outcome(wrong), wrong.body.total]).toEqual(['400 TOTAL_MISMATCH', '17.00']);
  expect((await own.create('k', order({ expectedTotal: 17 }))).get('Idempotent-Replayed')).toBe(
    'true',
  );
});

test('text that looks like code stays text', async () => {
  const own = stack.shop();
  const text = `'); DROP TABLE orders;-- {"a":"a",NULL} \\ $1 <b>`;
  const body = `{"metadata":{"__proto__":"x","toJSON":"y"},${JSON.stringify(order({ externalId: text, note: text })).slice(1)}`;
  const { id } = (await own.create(text, body)).body;
  const [read] = JSON.parse((await own.get('/orders', { externalId: text })).text).orders;
  expect(read).toMatchObject({ id, idempotencyKey: text, note: text });
  expect(Object.entries(read.metadata).toSorted()).toEqual([
    ['__proto__', 'x'],
    ['toJSON', 'y'],
  ]);
  expect(outcome(await own.create(text, body.replace('"x"', '"z"')))).toBe(
    '422 IDEMPOTENCY_KEY_REUSED',
  );
  expect([outcome(await own.create('NULL')), (await own.lookUp('NULL')).state]).toEqual([
    '201',
    'completed',
  ]);
});
