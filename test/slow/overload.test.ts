import { once } from 'node:events';
import { connect } from 'node:net';
import { closers, eventually } from '../support/processes.js';
import { caller, order, outcome, times, useStack } from '../support/stack.js';

const stack = useStack({ REQUEST_TIMEOUT_MS: 4000, METRICS_TOKEN: 't' });
const LARGE = order({
  lines: times(2000, () => ({ name: 'n'.repeat(500), quantity: 1, unitPrice: 1 })),
});

function open(text: string, { url } = stack.service) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => undefined);
  closers.push(() => socket.destroy());
  socket.write(text);
  return socket;
}

test("a tenant's large uploads are refused past its share, and crowd out nothing else", async () => {
  const [shop, other] = [stack.shop(), stack.shop()];
  const head = `POST /orders HTTP/1.1\r\nAuthorization: Bearer ${shop.apiKey}\r\nIdempotency-Key: k\r\nContent-Length: 2000000\r\n\r\n{`;
  const sockets = times(20, () => open(head));
  const refusal = String(await Promise.race(sockets.map((socket) => once(socket, 'data'))));
  expect(refusal).toMatch(/^HTTP\/1.1 429 .*Retry-After: 10\r\n/s);
  expect([await shop.create('ordinary'), await other.create('k', LARGE)].map(outcome)).toEqual([
    '201',
    '201',
  ]);

  for (const socket of sockets) socket.destroy();
  expect(outcome(await shop.create('k', LARGE))).toBe('201');
});

test.each([
  [300, 30_000],
  [8, 2_000_000],
])(
  '%i stalled uploads of %i bytes by one token cost the shop and its other shoppers nothing',
  async (count, bytes) => {
    const shop = stack.shop();
    const tokenFor = async (idempotencyKey: string) =>
      (
        await shop.post('/order-tokens', {
          idempotencyKey,
          order: order({ externalId: idempotencyKey }),
        })
      ).body.token;
    const [spent, other] = [await tokenFor('spent'), await tokenFor('other')];
    await caller(stack.service.url, spent).create('spent', order({ externalId: 'spent' }));
    const head = `POST /orders HTTP/1.1\r\nAuthorization: Bearer ${spent}\r\nIdempotency-Key: spent\r\nContent-Length: ${bytes}\r\n\r\n{`;
    let refused = 0;
    times(count, () =>
      open(head).once('data', (answer) => String(answer).startsWith('HTTP/1.1 429') && refused++),
    );
    await eventually(() => refused === count - 1);
    const answers = await Promise.all([
      ...times(40, (n) => shop.create(`${n}`)),
      shop.create('large', LARGE),
      caller(stack.service.url, other).create('other', order({ externalId: 'other' })),
    ]);
    expect(answers.map(outcome)).toEqual(times(42, () => '201'));
  },
);

test.each(['/orders', '/events', '/orders/{id}'])(
  'answers to %s that a caller leaves unread count against it until it hangs up',
  async (route) => {
    const [shop, other] = [stack.shop(), stack.shop()];
    const path = route.replace('{id}', (await shop.fill(3, LARGE))[0]);
    await other.fill(1, LARGE);
    const request = `GET ${path} HTTP/1.1\r\nAuthorization: Bearer ${shop.apiKey}\r\n\r\n`;
    const socket = open(request.repeat(100)).pause();
    await eventually(async () => outcome(await shop.get(path)) === '503 UNAVAILABLE');
    expect([await shop.create('k'), await other.get('/orders')].map(outcome)).toEqual([
      '201',
      '200',
    ]);

    socket.destroy();
    await eventually(async () => (await shop.get(path)).status === 200);
  },
);

test('a connection has up to 32 requests open, and those are answered in order', async () => {
  const shop = stack.shop();
  const request = `GET /orders HTTP/1.1\r\nAuthorization: Bearer ${shop.apiKey}\r\n\r\n`;
  let text = '';
  const socket = open(request.repeat(40)).on('data', (chunk) => (text += String(chunk)));
  await once(socket, 'close');
  const statuses = [...text.matchAll(/HTTP\/1.1 (\d+)/g)].map(([, status]) => status);
  expect(statuses).toEqual([...times(32, () => '200'), '503']);
});

describe('the log', () => {
  // Refused items make long lines quickly, with no database.
  const items = times(100, (n) => ({ idempotencyKey: `${n}`.padEnd(255, 'k'), order: 1 }));
  const flood = (api: ReturnType<typeof caller>, batches: number) =>
    Promise.all(
      times(20, async () => {
        for (let n = 0; n < batches / 20; n++) await api.batch(items);
      }),
    );
  const dropped = async ({ url }) =>
    Number(
      /^order_once_dropped_log_lines_total (\d+)/m.exec(
        (await caller(url, 't').get('/metrics')).text,
      )![1],
    );

  test('loses lines only while its reader stalls, and counts each of those', async () => {
    const service = await stack.serve();
    const api = stack.shop().at(service);
    const logged = () => service.output.stdout.split('"msg":"attempt"').length - 1;
    await flood(api, 100);
    await eventually(() => logged() === 10_000);

    service.child.stdout.pause();
    await flood(api, 400);
    expect(outcome(await api.get('/orders'))).toBe('200');
    service.child.stdout.resume();
    await eventually(async () => logged() + (await dropped(service)) === 50_000);
    expect(await dropped(service)).toBeGreaterThan(0);
  });

  test('does not hold up the exit while its reader stalls', async () => {
    const service = await stack.serve();
    service.child.stdout.pause();
    await flood(stack.shop().at(service), 40);
    service.child.kill('SIGTERM');
    expect(await once(service.child, 'exit')).toEqual([0, null]);
    service.child.stdout.resume();
  });
});
