import getPort from 'get-port';
import { execFileSync, spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { closers, eventually, scratchFolder } from '../support/processes.js';
import { ORDER, times, useStack } from '../support/stack.js';

const stack = useStack();

test('each alert is quiet at first, and fires on its fault', () => {
  expect(String(execFileSync('promtool', ['test', 'rules', 'deploy/alerts.test.yml']))).toContain(
    'SUCCESS',
  );
});

test('a rolling restart of three instances behind HAProxy fails no request of callers that never retry', async () => {
  const shop = stack.shop();
  const [front, ...ports] = await Promise.all(times(4, () => getPort()));
  const start = (PORT: number) => stack.serve({ NODE_ENV: 'production', PORT });
  const instances = await Promise.all(ports.map(start));
  const config = join(scratchFolder(), 'haproxy.cfg');
  writeFileSync(
    config,
    `listen orders
       bind 127.0.0.1:${front}
       mode http
       maxconn 100
       retries 0
       timeout connect 2s
       timeout client 30s
       timeout server 30s
       option httpchk GET /health/ready
       default-server check inter 1s fall 2 rise 1
       ${ports.map((port) => `server s${port} 127.0.0.1:${port}`).join('\n')}\n`,
  );
  const haproxy = spawn('haproxy', ['-db', '-f', config], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  closers.push(() => haproxy.kill());
  await eventually(() => fetch(`http://127.0.0.1:${front}/health/ready`).catch(() => false));

  const [dispatcher, results] = [new Agent(), [] as unknown[]];
  let going = true;
  const callers = times(8, async () => {
    while (going) {
      const headers = {
        authorization: `Bearer ${shop.apiKey}`,
        'content-type': 'application/json',
        'idempotency-key': crypto.randomUUID(),
      };
      const sending = request(`http://127.0.0.1:${front}/orders`, {
        method: 'POST',
        headers,
        body: JSON.stringify(ORDER),
        dispatcher,
      });
      results.push(
        await sending.then(async ({ statusCode, body }) => (await body.dump(), statusCode), String),
      );
    }
  });
  try {
    for (const [at, instance] of instances.entries()) {
      expect(await instance.kill('SIGTERM')).toBe(0);
      const next = await start(ports[at]);
      await eventually(() => next.output.stdout.includes('"attempt"'));
    }
  } finally {
    going = false;
    await Promise.all(callers);
    await dispatcher.close();
  }
  expect([new Set(results), await shop.count('orders')]).toEqual([new Set([201]), results.length]);
});
