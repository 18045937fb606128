// The shop's backend. It holds the API key and the prices; the browser gets neither.
import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { OrderOnceClient } from 'order-once/client';

const CATALOGUE = [
  { sku: 'MUG-1', name: 'Enamel mug', unitPrice: '8.50' },
  { sku: 'TEA-2', name: 'Breakfast tea, 250 g', unitPrice: '6.25' },
];

export function createShop({ serviceUrl, apiKey, tokenSeconds }) {
  const client = new OrderOnceClient({ url: serviceUrl, apiKey });
  // A real shop looks the cart up in its database, and only for the session that owns it.
  const cartOf = (key) => ({
    externalId: key,
    currency: 'GBP',
    lines: CATALOGUE.map((item) => ({ ...item, quantity: 1 })),
    adjustments: [{ type: 'shipping', amount: '3.95' }],
  });

  return {
    /** One key and one externalId per checkout, so that at most one version of it can commit. */
    'POST /checkouts': () => {
      const key = `shop:${randomUUID()}`;
      return { key, order: cartOf(key) };
    },

    /** Asked before the first attempt, and again whenever a token has expired. */
    'POST /tokens': async (request) => {
      const { key } = await json(request);
      if (!/^shop:[\da-f-]{36}$/.test(key)) return undefined;
      return client.createOrderToken({
        idempotencyKey: key,
        order: cartOf(key),
        expiresInSeconds: tokenSeconds,
      });
    },
  };
}
