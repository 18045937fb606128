// npm run example:erp: the service, the adapter and a stand-in ERP, and a shop's day with them.
import getPort from 'get-port';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { OrderOnceClient } from 'order-once/client';
import { startDemoService } from '../demo-service.js';
import { createAdapter } from './adapter.js';
import { erpClient } from './erp-client.js';
import { createErp } from './stand-in-erp.js';

const [erpPort, adapterPort] = [await getPort(), await getPort()];
const login = { url: `http://127.0.0.1:${erpPort}`, clientId: 'adapter', clientSecret: 'example' };
const erp = createErp(login);
await once(erp.server.listen(erpPort, '127.0.0.1'), 'listening');

const { url, apiKey, command, stop } = await startDemoService({ DELIVERY_TIMEOUT_MS: 1000 });
const { secret } = await command('erp', 'set', 'demo', '--url', `http://127.0.0.1:${adapterPort}`);
const adapter = createAdapter({ secret, erp: erpClient(login) });
await once(adapter.listen(adapterPort, '127.0.0.1'), 'listening');

const shop = new OrderOnceClient({ url, apiKey });
const orderOf = (sku, quantity = 1) => ({
  currency: 'GBP',
  lines: [{ sku, quantity, unitPrice: '8.50' }],
});

/** Waits until the order shows the ERP's answer to what the shop has just done. */
async function tell(what, intent) {
  const { id, version, status } = (await intent).receipt;
  for (; ; await sleep(100)) {
    const { acknowledgement, cancelAcknowledgement } = await shop.getOrder(id);
    const answer = status === 'cancelled' ? cancelAcknowledgement : acknowledgement;
    if (!answer || (answer.version ?? version) !== version) continue;
    console.log(`${what}: ${answer.outcome}, ${answer.reason ?? answer.reference}`);
    return id;
  }
}

const amend = (id, order) => shop.amendOrder(id, { expectedVersion: 1, order });
const first = await tell('An order', shop.createOrder(orderOf('MUG-1')));
await tell('Its amendment', amend(first, orderOf('MUG-1', 3)));
await tell('Its cancellation', shop.cancelOrder(first));

const mistyped = await tell('An order with a wrong SKU', shop.createOrder(orderOf('PLAET-1')));
await tell('Its correction', amend(mistyped, orderOf('PLATE-1')));

erp.delayMs = 3000;
const slow = await tell('An order while the ERP is slow', shop.createOrder(orderOf('MUG-1', 2)));
const [{ deliveries }] = (await command('inspect', 'demo', '--order', slow)).orders;
console.log(`That took ${deliveries[0].attemptCount} attempts.\n\nThe ERP has:`);
for (const { number, items, cancelled } of erp.documents) {
  const lines = items.map(({ quantity, item }) => `${quantity} x ${item}`);
  console.log(`${number}  ${lines.join(', ')}${cancelled ? ', cancelled' : ''}`);
}
stop();
