// Reaching a real ERP: its login, its secret, the proxy on the way, and the guide's receiver.
import getPort from 'get-port';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { Webhook } from 'standardwebhooks';
import { erpHelpers, eventOf } from '../support/erp.js';
import { answer, startHttpServer, type Call } from '../support/http-server.js';
import { closers, eventually, launch } from '../support/processes.js';
import { order, useStack, type Shop } from '../support/stack.js';

const stack = useStack({ DELIVERY_TIMEOUT_MS: 1000 });
const { withErp, reach } = erpHelpers(stack);
const firstResult = (shop: Shop) =>
  eventually(
    async () =>
      (
        await stack.sql(
          'SELECT result FROM delivery_attempts WHERE tenant_id = $1 AND number = 1',
          [shop.id],
        )
      )[0]?.result,
  );

test('headers go with every call, and their values are shown nowhere', async () => {
  const flags = ['--header', 'Authorization: Bearer HUSH-1', '--header', ' X-Company :HUSH: 2'];
  const { erp, shop, set } = await withErp(
    (call) => answer(call, erp.calls.length === 1 ? 401 : 204, {}, 'Unknown token HUSH-1'),
    undefined,
    ...flags,
  );
  await shop.fill(1);
  const [id] = await reach(shop, 'completed', 1);
  for (const { request } of erp.calls) {
    expect(request.headers).toMatchObject({
      authorization: 'Bearer HUSH-1',
      'x-company': 'HUSH: 2',
    });
  }
  const printed = await Promise.all([
    stack.cli('deliveries', 'show', id),
    stack.cli('erp', 'show', shop.name),
    stack.cli(...set()),
    ...['HUSH', 'A: HUSH\r\nB: 1', 'Webhook-Id: HUSH'].map((bad) =>
      stack.cli(...set('--header', bad)),
    ),
  ]);
  expect(printed.map(({ code }) => code)).toEqual([0, 0, 0, 1, 1, 1]);
  expect(printed[2].stdout).toContain('authorization');
  expect(JSON.stringify([printed, stack.service.output])).not.toContain('HUSH');
  // They are not handed to another server.
  expect(
    (await stack.json('erp', 'set', shop.name, '--url', 'http://127.0.0.1:1')).headers,
  ).toEqual([]);
});

test('after a rotation both secrets sign, until the overlap is over', async () => {
  const { erp, shop, secret: first } = await withErp((call) => answer(call, 204));
  const signers = async (...secrets: string[]) => {
    const before = erp.calls.length;
    await shop.fill(1);
    const { body, request } = await eventually(() => erp.calls[before]);
    return secrets.map((secret) => {
      try {
        return Boolean(new Webhook(secret).verify(body, request.headers as never));
      } catch {
        return false;
      }
    });
  };
  const { secret: second } = await stack.json('erp', 'rotate-secret', shop.name);
  expect(await signers(first, second)).toEqual([true, true]);
  const { secret: third } = await stack.json('erp', 'rotate-secret', shop.name);
  expect(await signers(first, second, third)).toEqual([true, true, true]);
  const last = await stack.json('erp', 'rotate-secret', shop.name, '--overlap-seconds', '0');
  expect(await signers(first, third, last.secret)).toEqual([false, false, true]);
});

test('after erp remove, the events since are sent or skipped only on purpose', async () => {
  const { erp, shop, set } = await withErp((call) => answer(call, 204));
  const sent = [];
  for (const flag of ['--resume', '--from-now']) {
    await stack.json('erp', 'remove', shop.name);
    const missed = await shop.fill(2);
    expect(await stack.cli(...set())).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/removed: 2\..*--resume/),
    });
    await stack.json(...set(flag));
    sent.push(...(flag === '--resume' ? missed : []), ...(await shop.fill(1)));
    await reach(shop, 'completed', sent.length);
  }
  expect(erp.calls.map((call) => eventOf(call).order.id).toSorted()).toEqual(sent.toSorted());
  await stack.json('erp', 'remove', shop.name);
  expect((await stack.cli(...set())).code).toBe(0);
});

test('a TLS handshake that stalls ends at the time limit, and is closed', async () => {
  const shop = stack.shop();
  const closed: unknown[] = [];
  const server = createServer((socket) => socket.resume().on('close', () => closed.push(socket)));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  closers.push(() => server.close());
  await stack.json(
    'erp',
    'set',
    shop.name,
    '--url',
    `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
  );
  await shop.fill(1);
  // Its lease is 6 s. A call that outlasted that would have no result when the next began.
  const results = await eventually(async () => {
    const rows = await stack.sql(
      'SELECT result FROM delivery_attempts WHERE tenant_id = $1 ORDER BY number',
      [shop.id],
    );
    return rows.length > 1 && rows;
  });
  expect(results[0]).toEqual({ result: 'timeout' });
  await eventually(() => closed.length > 0, 3000);
  await stack.json('erp', 'remove', shop.name);
});

test("the guide's receiver books each order at its latest version, through a lost database connection", async () => {
  const shop = stack.shop();
  const port = await getPort();
  const { secret } = await stack.json('erp', 'set', shop.name, '--url', `http://127.0.0.1:${port}`);
  const [, code] = /```js\n(\/\/ npm install pg.*?)```/s.exec(readFileSync('docs/erp.md', 'utf8'))!;
  const env = {
    ERP_SECRET: secret,
    ERP_DATABASE_URL: stack.database.directUrl,
    PGAPPNAME: 'receiver',
  };
  const { child } = launch(['--input-type=module', '--eval', code.replace('4000', `${port}`)], env);
  const [id] = await shop.fill(1);
  await reach(shop, 'completed', 1);
  expect(
    await stack.sql(
      `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'receiver'`,
    ),
  ).toHaveLength(1);

  await shop.post(
    `/orders/${id}/amend`,
    { expectedVersion: 1, order: order({ note: 'second' }) },
    'k',
  );
  await shop.cancel('k', id);
  await reach(shop, 'completed', 3);
  await stack.json('erp', 'set', shop.name, '--url', `http://127.0.0.1:${port}`, '--from-start');
  await eventually(
    async () =>
      (
        await stack.sql(
          `SELECT FROM delivery_attempts WHERE tenant_id = $1 AND result = 'HTTP 200'`,
          [shop.id],
        )
      ).length === 4,
  );
  const { acknowledgement, cancelAcknowledgement, ...current } = (await shop.get(`/orders/${id}`))
    .body;
  expect([child.exitCode, await stack.sql('SELECT content FROM booked_orders')]).toMatchObject([
    null,
    [{ content: current }],
  ]);
  expect([acknowledgement, cancelAcknowledgement]).toMatchObject([
    { version: 2, reference: 'SO-1' },
    { outcome: 'accepted' },
  ]);
});

// Last, because it takes the place of the instance that has no proxy.
test('HTTP_PROXY, HTTPS_PROXY and NO_PROXY are obeyed', async () => {
  const shops = [stack.shop(), stack.shop(), stack.shop()];
  const [proxy, direct] = await Promise.all(
    [0, 1].map(() => startHttpServer((call: Call) => answer(call, 204))),
  );
  const tunnels: string[] = [];
  proxy.server.on('connect', (request, socket) => {
    tunnels.push(request.url!);
    socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
  });
  for (const [at, url] of [
    'http://127.0.0.1:1/in',
    'https://127.0.0.1:2/in',
    direct.url,
  ].entries()) {
    await stack.json('erp', 'set', shops[at].name, '--url', url);
  }
  await stack.service.kill();
  const service = await stack.serve({
    http_proxy: proxy.url,
    HTTPS_PROXY: new URL(proxy.url).host,
    NO_PROXY: new URL(direct.url).host,
  });
  for (const shop of shops) await shop.at(service).fill(1);
  expect([await firstResult(shops[0]), await firstResult(shops[2])]).toEqual([
    'HTTP 204',
    'HTTP 204',
  ]);
  await firstResult(shops[1]);
  expect(proxy.calls.map(({ request }) => request.url)).toContain('http://127.0.0.1:1/in');
  expect([tunnels[0], direct.calls.length]).toEqual(['127.0.0.1:2', 1]);
});
