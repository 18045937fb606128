import fc from 'fast-check';
import { createHash, randomUUID } from 'node:crypto';
import { order, outcome, useStack, type Shop } from './support/stack.js';

const stack = useStack();
const seeded = { seed: 20270102, numRuns: 100 };
let shop: Shop;

beforeAll(() => {
  shop = stack.shop();
});

const DECIMALS = { GBP: 2, JPY: 0, KWD: 3 };

/** An integer count of 10^-scale, as a decimal string. */
function scaled(units: bigint, scale: number) {
  const digits = units.toString().padStart(scale + 1, '0');
  return scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits;
}

const word = fc.string({
  unit: fc.constantFrom(...Array.from('abZ9éñ日😀"\\')),
  minLength: 1,
  maxLength: 8,
});
const small = fc.bigInt(0n, 99_999n);

/** An order, and its total worked out in integers. */
const priced = fc
  .record({
    currency: fc.constantFrom(...(Object.keys(DECIMALS) as (keyof typeof DECIMALS)[])),
    lines: fc.array(
      fc.record({
        sku: fc.nat().map(String),
        name: word,
        // Millionths. Multiples of a half often land on a tie.
        quantity: fc.oneof(
          fc.bigInt(1n, 10n ** 10n),
          fc.bigInt(1n, 9n).map((n) => n * 500_000n),
        ),
        unitPrice: fc.oneof(
          fc.bigInt(0n, 10n ** 14n),
          small.map((n) => n * 1000n),
        ),
        percentOff: fc.constantFrom(0n, 10n, 100n),
      }),
      { minLength: 1, maxLength: 5 },
    ),
    fee: small,
    tax: small,
    pricesIncludeTax: fc.boolean(),
    placedAt: fc.date({
      min: new Date('1901-01-01'),
      max: new Date('9998-01-01'),
      noInvalidDate: true,
    }),
    name: word,
    tag: word,
  })
  .map(({ currency, lines, fee, tax, pricesIncludeTax, placedAt, name, tag }) => {
    const decimals = DECIMALS[currency];
    const unit = 10n ** BigInt(12 - decimals);
    let total = fee + (pricesIncludeTax ? 0n : tax);
    const body = {
      currency,
      placedAt: placedAt.toISOString(),
      customer: { name },
      shippingAddress: { country: 'IE' },
      lines: lines.map(({ percentOff, quantity, unitPrice, ...names }) => {
        const value = (quantity * unitPrice + unit / 2n) / unit;
        const discount = (value * percentOff) / 100n;
        total += value - discount;
        return {
          ...names,
          quantity: scaled(quantity, 6),
          unitPrice: scaled(unitPrice, 6),
          discount: scaled(discount, decimals),
        };
      }),
      adjustments: [{ type: 'fee', amount: scaled(fee, decimals) }],
      tax: scaled(tax, decimals),
      pricesIncludeTax,
      metadata: { tag, channel: 'web' },
    };
    return { body, total: scaled(total, decimals) };
  });

/** The same input, written another way. `pick` chooses among the ways. */
function respell(value: any, name: string, pick: <T>(...ways: T[]) => T): unknown {
  if (Array.isArray(value)) return value.map((item) => respell(item, name, pick));
  if (name === 'metadata') return Object.fromEntries(Object.entries(value).toReversed());
  if (typeof value === 'object') {
    const entries = Object.entries(value).map(([key, each]) => [key, respell(each, key, pick)]);
    const optional = {
      '': 'billingAddress',
      lines: 'unit',
      customer: 'phone',
      adjustments: 'label',
    }[name];
    if (optional) entries.push([optional, pick<unknown>(undefined, null, '', [], {})]);
    return Object.fromEntries(pick(entries, entries.toReversed()));
  }
  if (typeof value === 'boolean') return value || pick(false, undefined, null);
  if (['quantity', 'unitPrice', 'discount', 'amount', 'tax'].includes(name)) {
    if (['discount', 'tax'].includes(name) && Number(value) === 0)
      return pick<unknown>(undefined, 0, '0.00');
    const asNumber = value.length <= 15 ? Number(value) : value;
    return pick(value, asNumber, `0${value}`, value.includes('.') ? `${value}0` : `${value}.0`);
  }
  if (name === 'sku') return pick<unknown>(value, Number(value));
  if (name === 'currency' || name === 'country') return pick(value, value.toLowerCase());
  if (name === 'placedAt') {
    return pick(
      value,
      new Date(Date.parse(value) + 19_800_000).toISOString().replace('Z', '9+05:30'),
    );
  }
  return pick(value, ` ${value}\r\n`, value.normalize('NFD'));
}

const CHANGES: ((order: any) => unknown)[] = [
  (o) => (o.currency = { GBP: 'EUR', JPY: 'KRW', KWD: 'BHD' }[o.currency]),
  (o) => (o.externalId = 'added'),
  (o) => (o.note = 'added'),
  (o) => (o.placedAt = new Date(Date.parse(o.placedAt) + 1).toISOString()),
  (o) => delete o.placedAt,
  (o) => (o.customer.name += 'x'),
  (o) => (o.customer = { email: o.customer.name }),
  (o) => ([o.billingAddress, o.shippingAddress] = [o.shippingAddress, null]),
  (o) => o.lines.push(o.lines[0]),
  (o) => (o.lines[0].sku = `0${o.lines[0].sku}`),
  (o) => (o.lines[0].quantity = `1${o.lines[0].quantity}`),
  (o) => (o.lines[0].unitPrice = `1${o.lines[0].unitPrice}`),
  (o) => (o.adjustments[0].type = 'shipping'),
  (o) => (o.tax = `1${o.tax}`),
  (o) => (o.pricesIncludeTax = !o.pricesIncludeTax),
  (o) => (o.metadata.tag += ' '),
  (o) => (o.metadata.empty = ''),
];

test('totals agree with a calculation in integers', async () => {
  const property = fc.asyncProperty(priced, async ({ body, total }) => {
    expect((await shop.create(randomUUID(), body)).body).toMatchObject({ total });
  });
  await fc.assert(property, seeded);
});

test('equivalent spellings share a fingerprint', async () => {
  const property = fc.asyncProperty(
    priced,
    fc.infiniteStream(fc.nat()),
    async ({ body, total }, dice) => {
      const pick = <T>(...ways: T[]) => ways[dice.next().value % ways.length];
      const key = randomUUID();
      const first = await shop.create(key, body);
      const other = {
        ...(respell(body, '', pick) as object),
        expectedTotal: pick(total, undefined),
      };
      const retry = await shop.create(
        key,
        pick('', '\uFEFF') + JSON.stringify(other, null, pick(0, 2)),
      );
      expect([retry.status, retry.text]).toEqual([201, first.text]);
    },
  );
  await fc.assert(property, seeded);
});

test('any real change alters the fingerprint', async () => {
  const property = fc.asyncProperty(priced, async ({ body }) => {
    const changed = CHANGES.map((change) => {
      const copy = structuredClone(body);
      change(copy);
      return copy;
    });
    const idempotencyKey = randomUUID();
    const results = await shop.batch(
      [body, ...changed].map((each) => ({ idempotencyKey, order: each })),
    );
    expect(results.map(outcome)).toEqual([
      '201',
      ...CHANGES.map(() => '422 IDEMPOTENCY_KEY_REUSED'),
    ]);
  });
  await fc.assert(property, { ...seeded, numRuns: 25 });
});

test('the order of lines matters', async () => {
  const lines = ['A', 'B'].map((sku) => ({ sku, quantity: 1, unitPrice: 1 }));
  await shop.create('lines', order({ lines }));
  expect((await shop.create('lines', order({ lines: lines.toReversed() }))).status).toBe(422);
});

// Stored orders hold these for good. If one of them fails, the change breaks late retries.
test.each([
  [order(), '{"currency":"GBP","lines":[{"quantity":"2","sku":"MUG-1","unitPrice":"8.5"}]}'],
  [
    order({
      externalId: 42,
      placedAt: '2027-01-02T10:15:00+01:00',
      customer: { name: 'Zoe\u0308 "Z"' },
      billingAddress: { country: 'ie' },
      adjustments: [{ type: 'rounding', amount: '-0.10' }],
      tax: '3.50',
      pricesIncludeTax: true,
      metadata: { b: '', 10: 'x', 9: 'y', B: '😀' },
    }),
    '{"adjustments":[{"amount":"-0.1","type":"rounding"}],"billingAddress":{"country":"IE"},' +
      '"currency":"GBP","customer":{"name":"Zoë \\"Z\\""},"externalId":"42",' +
      '"lines":[{"quantity":"2","sku":"MUG-1","unitPrice":"8.5"}],' +
      '"metadata":{"10":"x","9":"y","B":"😀","b":""},"placedAt":"2027-01-02T09:15:00.000Z",' +
      '"pricesIncludeTax":true,"tax":"3.5"}',
  ],
])('fingerprint vector %# is pinned', async (body, canonical) => {
  const { id } = (await shop.create(randomUUID(), body)).body;
  const [{ fingerprint }] = await stack.sql('SELECT fingerprint FROM orders WHERE id = $1', [id]);
  expect(fingerprint.toString('hex')).toBe(createHash('sha256').update(canonical).digest('hex'));
});

test('a price that floats have left noisy is the real one, and no real digit is rounded away', async () => {
  const sendPrice = async (unitPrice: string) => {
    const body = `{"currency":"GBP","lines":[{"sku":"A","quantity":1,"unitPrice":${unitPrice}}]}`;
    const { status, body: receipt } = await shop.create(randomUUID(), body);
    return status === 201
      ? (await shop.get(`/orders/${receipt.id}`)).body.lines[0].unitPrice
      : status;
  };
  const plain = (text: string) => text.replace(/\.?0*$/, '');
  await fc.assert(
    fc.asyncProperty(
      fc.bigInt(1n, 10n ** 8n),
      fc.integer({ min: 1, max: 999 }),
      async (cents, quantity) => {
        const total = Number(scaled(cents * BigInt(quantity), 2));
        expect(await sendPrice(String(total / quantity))).toBe(plain(scaled(cents, 2)));
      },
    ),
    seeded,
  );
  // Up to 16 digits, each of which a double of this size tells from its neighbour.
  await fc.assert(
    fc.asyncProperty(fc.bigInt(1n, 4n * 10n ** 15n), async (millionths) => {
      const exact = plain(scaled(millionths, 6));
      const digits = exact.replace('.', '').replace(/^0+|0+$/g, '').length;
      expect(await sendPrice(exact)).toBe(digits > 15 ? 400 : exact);
    }),
    seeded,
  );
});

test('every spelling of a time is that instant, in a body and in a query', async () => {
  const spellings = fc.record({
    at: fc.integer({ min: -(10 ** 7), max: 10 ** 8 }).map((minutes) => minutes * 60_000),
    offset: fc.constantFrom(0, 60, -300, 330, -570, 840),
    seconds: fc.constantFrom('', ':00', ':00.000', ':00,0009999999'),
    between: fc.constantFrom('T', 't', ' '),
    gap: fc.constantFrom('', ' '),
    colon: fc.constantFrom(':', ''),
    short: fc.boolean(),
    zero: fc.constantFrom('Z', 'z', 'UTC', undefined),
    zone: fc.constantFrom('', '[Europe/Paris]', ' CET', ' (Central European Time)'),
  });
  await fc.assert(
    fc.asyncProperty(
      spellings,
      async ({ at, offset, seconds, between, gap, colon, short, zero, zone }) => {
        const [hours, minutes] = new Date(Math.abs(offset) * 60_000)
          .toISOString()
          .slice(11, 16)
          .split(':');
        const numeric = `${offset < 0 ? '-' : '+'}${hours}${short && minutes === '00' ? '' : colon + minutes}${zone}`;
        const local = new Date(at + offset * 60_000)
          .toISOString()
          .slice(0, 16)
          .replace('T', between);
        const placedAt = `${local}${seconds}${gap}${(offset === 0 && zero) || numeric}`;
        const externalId = randomUUID();
        await shop.create(externalId, order({ externalId, placedAt }));
        // As typed into an address bar, where a plus sign is a space.
        const found = async (name: string) =>
          (
            await shop.get('/orders', { externalId, [name]: placedAt.replace('+', ' ') })
          ).body.orders?.map((each) => each.placedAt);
        expect([placedAt, await found('placedFrom'), await found('placedTo')]).toEqual([
          placedAt,
          [new Date(at).toISOString()],
          [],
        ]);
      },
    ),
    seeded,
  );
});
