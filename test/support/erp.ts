import { startHttpServer, type Call } from './http-server.js';
import { eventually } from './processes.js';
import type { Shop, useStack } from './stack.js';

export const keyOf = ({ request }: Call) => request.headers['idempotency-key'] as string;
export const eventOf = ({ body }: Call) => JSON.parse(body);

export const erpHelpers = (stack: ReturnType<typeof useStack>) => ({
  /** A tenant whose ERP answers by `handle`. */
  withErp: async (handle: (call: Call) => unknown, shop = stack.shop(), ...flags: string[]) => {
    const erp = await startHttpServer(handle);
    const set = (...more: string[]) => ['erp', 'set', shop.name, '--url', `${erp.url}/in`, ...more];
    const { secret } = await stack.json(...set(...flags));
    return { erp, shop, secret, set };
  },

  /** Waits until exactly `count` of a tenant's deliveries are in a state, and gives their ids. */
  reach: (shop: Shop, state: string, count: number) =>
    eventually(async () => {
      const rows = await stack.sql(
        'SELECT id FROM deliveries WHERE tenant_id = $1 AND state = $2 ORDER BY id',
        [shop.id, state],
      );
      return rows.length === count && rows.map(({ id }) => id);
    }),
});
