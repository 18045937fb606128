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
  // A real shop keeps these in its database, beside the shopper's session.
  const checkouts = new Map();

  return {
    /** One key and one externalId per checkout, so that at most one version of it can commit. */
    'POST /checkouts': () => {
      const key = `shop:${randomUUID()}`;
      const lines = CATALOGUE.map((item) => ({ ...item, quantity: 1 }));
      const adjustments = [{ type: 'shipping', amount: '3.95' }];
      checkouts.set(key, { externalId: key, currency: 'GBP', lines, adjustments });
      return { key, order: checkouts.get(key) };
    },

    /** Asked before the first attempt, and again whenever a token has expired. */
    'POST /tokens': async (request) => {
      const { key } = await json(request);
      const order = checkouts.get(key);
      return (
        order &&
        client.createOrderToken({ idempotencyKey: key, order, expiresInSeconds: tokenSeconds })
      );
    },
  };
}
