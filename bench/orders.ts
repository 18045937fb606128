import { randomUUID } from 'node:crypto';
import type { Shot } from './load.js';

const WORDS =
  'oak linen brass enamel mug lamp frame basket candle holder small large blue grey set of'.split(
    ' ',
  );

/** Makes the JSON of an order with a given externalId. */
export type OrderMaker = (externalId: string) => string;

/** Takes the orders in turn, each time under the externalId that is asked for. */
export function cycle(orders: object[]): OrderMaker {
  const tails = orders.map((order) => JSON.stringify({ ...order, externalId: undefined }).slice(1));
  let turn = 0;
  return (externalId) => `{"externalId":"${externalId}",${tails[turn++ % tails.length]}`;
}

export function sampleOrders(lines: number, variants = 50): OrderMaker {
  const order = (_: unknown, variant: number) => ({
    currency: 'GBP',
    customer: { name: `Buyer ${variant}`, email: `buyer${variant}@example.com` },
    shippingAddress: { line1: `${variant} Example Road`, city: 'Leeds', country: 'GB' },
    lines: Array.from({ length: lines }, (__, line) => {
      const n = (variant * 7919 + line * 104_729) % 99_991;
      const name = [n, n >> 4, n >> 8, n >> 12].map((bits) => WORDS[bits % 16]).join(' ');
      return {
        sku: `SKU-${n}`,
        name,
        quantity: 1 + (n % 12),
        unitPrice: ((n % 5000) / 100).toFixed(2),
      };
    }),
  });
  return cycle(Array.from({ length: variants }, order));
}

/** When the nth of `findableOrders` was placed: one a minute. */
export const placedAt = (n: number) => new Date(Date.UTC(2025, 0, 1, 0, n)).toISOString();

const plain = sampleOrders(3);
let findable = 0;

/** Orders with every field that a filter looks at. One in ten has values of its own, and 15% are a guest's. */
export const findableOrders: OrderMaker = (externalId) => {
  const n = findable++;
  const name = n % 10 === 0 ? `rare${n}` : n % 20 < 4 ? 'guest' : 'usual';
  const customer = { externalId: name, email: `${name}@example.com` };
  return JSON.stringify({
    ...JSON.parse(plain(externalId)),
    customer,
    poNumber: name,
    placedAt: placedAt(n),
  });
};

export const headersOf = (bearer: string) => ({
  authorization: `Bearer ${bearer}`,
  'content-type': 'application/json',
});

/** Random keys and ids, which are the harder case for an index. */
export function single(bearer: string, make: OrderMaker, key: string = randomUUID()): Shot {
  return {
    path: '/orders',
    headers: { ...headersOf(bearer), 'idempotency-key': key },
    body: make(key),
  };
}

/** A channel's first update of an order. */
export function update(bearer: string, make: OrderMaker): Shot {
  return { ...single(bearer, (id) => `{"revision":1,"order":${make(id)}}`), path: '/orders/sync' };
}

export function batch(bearer: string, make: OrderMaker): Shot {
  const items = Array.from({ length: 100 }, () => randomUUID()).map(
    (key) => `{"idempotencyKey":"${key}","order":${make(key)}}`,
  );
  return {
    path: '/orders/batch',
    headers: headersOf(bearer),
    body: `{"items":[${items.join()}]}`,
    orders: 100,
  };
}
