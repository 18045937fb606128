import { eventually, serve, type Service } from './support/processes.js';
import { startProxy } from './support/proxy.js';
import { caller, order, ORDER, outcome, times, useStack, type Shop } from './support/stack.js';

const stack = useStack({ IDEMPOTENCY_WAIT_MS: 5000 });
let impatient: Service;

beforeAll(async () => {
  impatient = await serve(stack.env({ IDEMPOTENCY_WAIT_MS: 0 }));
});

const operations = [
  {
    name: 'create_order',
    status: 201,
    event: 'order.created',
    intent: async () => ({ path: '/orders', body: ORDER, other: order({ note: 'other' }) }),
  },
  {
    name: 'cancel_order',
    status: 200,
    event: 'order.cancelled',
    intent: async (shop: Shop) => {
      const path = `/orders/${(await shop.create('first')).body.id}/cancel`;
      return { path, body: { reason: 'one' }, other: { reason: 'other' } };
    },
  },
];

describe.each(operations)('$name', ({ name, status, event, intent }) => {
  async function begin() {
    const shop = stack.shop();
    const { path, body, other } = await intent(shop);
    const send = (to: { url: string } = stack.service, content: object = body, key = 'k') =>
      shop.at(to).post(path, content, key);
    const effects = async () =>
      (await stack.sql('SELECT FROM events WHERE tenant_id = $1 AND type = $2', [shop.id, event]))
        .length;
    /** One order and one effect, a saved outcome with these bytes, and a replay for the next attempt. */
    const expectDoneOnce = async (text: string) => {
      expect([await shop.count('orders'), await effects()]).toEqual([1, 1]);
      expect(await shop.lookUp('k', name)).toMatchObject({
        state: 'completed',
        status,
        response: JSON.parse(text),
      });
      const next = await send();
      expect([next.status, next.text, next.get('Idempotent-Replayed')]).toEqual([
        status,
        text,
        'true',
      ]);
    };
    return { shop, path, body, other, send, effects, expectDoneOnce };
  }

  test('a retry gets the same status, headers and bytes, and does not extend the key', async () => {
    const { shop, send, expectDoneOnce } = await begin();
    expect(await shop.lookUp('k', name)).toEqual({ state: 'absent' });
    const [first, second] = [await send(), await send(impatient)];
    expect(first.get('Idempotent-Replayed')).toBeUndefined();
    expect(first.get('Location')).toBe(`/orders/${first.body.id}`);
    for (const header of ['Location', 'Idempotency-Key-Expires', 'Content-Type']) {
      expect(second.get(header)).toBe(first.get(header));
    }
    const days = (Date.parse(first.get('Idempotency-Key-Expires')!) - Date.now()) / 86_400_000;
    expect(days).toBeCloseTo(7, 2);
    await expectDoneOnce(first.text);
  });

  test('when the connection is cut after the commit, the retry gets the bytes that were lost', async () => {
    const { send, expectDoneOnce } = await begin();
    const proxy = await startProxy(stack.service.url);
    let lost = '';
    proxy.judge = (chunk, direction) => {
      if (direction === 'down') lost = String(chunk);
      return direction === 'down' ? 'cut' : 'pass';
    };
    await expect(send(proxy)).rejects.toThrow('socket hang up');
    proxy.close();
    await expectDoneOnce(lost.split('\r\n\r\n')[1]);
  });

  test('one key sent at once to two processes takes effect once', async () => {
    const { send, expectDoneOnce } = await begin();
    const second = await stack.serve();
    const answers = await Promise.all(times(40, (n) => send(n % 2 ? second : stack.service)));
    expect(new Set(answers.map((answer) => `${answer.status} ${answer.text}`)).size).toBe(1);
    expect(answers.filter((answer) => !answer.get('Idempotent-Replayed'))).toHaveLength(1);
    await expectDoneOnce(answers[0].text);
  });

  test('the same key with other input gets 422 and changes nothing', async () => {
    const { send, other, expectDoneOnce } = await begin();
    const first = await send();
    const reused = await send(stack.service, other);
    expect(outcome(reused)).toBe('422 IDEMPOTENCY_KEY_REUSED');
    expect(reused.body.original).toEqual({ status, location: first.get('Location') });
    await expectDoneOnce(first.text);
  });

  test('a process killed inside its transaction leaves nothing, and the retry succeeds', async () => {
    const { shop, send, effects, expectDoneOnce } = await begin();
    const [doomed, before] = [await stack.serve(), await shop.stored()];
    const release = await stack.hold();
    const lost = send(doomed).catch(() => 'lost');
    await stack.blocked();
    await doomed.kill();
    expect(await lost).toBe('lost');
    // The lock is still held, so it is the server's check on the connection that frees the key.
    await eventually(async () => (await shop.lookUp('k', name)).state === 'absent', 5000);
    await release();
    expect([await shop.stored(), await effects()]).toEqual([before, 0]);
    const retry = await send();
    expect(retry.get('Idempotent-Replayed')).toBeUndefined();
    await expectDoneOnce(retry.text);
  });

  test('while the first attempt runs, a duplicate waits for it or gets 409', async () => {
    const { shop, send, expectDoneOnce } = await begin();
    const release = await stack.hold();
    const first = send(impatient);
    await stack.blocked();
    const patient = send();
    const refused = await send(impatient);
    expect([outcome(refused), refused.get('Retry-After')]).toEqual([
      '409 IDEMPOTENCY_KEY_IN_USE',
      '1',
    ]);
    expect(await shop.lookUp('k', name)).toEqual({ state: 'pending' });
    await release();
    expect((await patient).text).toBe((await first).text);
    await expectDoneOnce((await first).text);
  });

  test('another instance sees a held key as pending, and answers 409 for it', async () => {
    const { shop, send } = await begin();
    const release = await stack.hold();
    const first = send();
    await stack.blocked();
    expect(await shop.at(impatient).lookUp('k', name)).toEqual({ state: 'pending' });
    expect(outcome(await send(impatient))).toBe('409 IDEMPOTENCY_KEY_IN_USE');
    await release();
    expect((await first).status).toBe(status);
  });

  test('concurrent replays never get 409, even with no wait allowed', async () => {
    const { send } = await begin();
    await send();
    const answers = await Promise.all(times(30, (n) => send(n % 3 ? impatient : stack.service)));
    expect(new Set(answers.map(outcome))).toEqual(new Set([`${status}`]));
  });

  test('a refusal leaves the key unspent', async () => {
    const { send, effects, expectDoneOnce } = await begin();
    expect(outcome(await send(stack.service, { colour: 'red' }))).toBe('400 VALIDATION_FAILED');
    expect(await effects()).toBe(0);
    await expectDoneOnce((await send()).text);
  });

  test('a revoked or under-permitted key gets no replay on any instance', async () => {
    const { shop, path, body, send, expectDoneOnce } = await begin();
    const [reader, doomed] = await Promise.all([
      stack.json('api-key', 'create', shop.name, '--permissions', 'orders:read'),
      stack.json('api-key', 'create', shop.name),
    ]);
    const as = (apiKey: string, { url } = stack.service) =>
      caller(url, apiKey).post(path, body, 'k');
    const first = await as(doomed.apiKey);
    expect((await send()).text).toBe(first.text);
    await stack.json('api-key', 'revoke', doomed.apiKeyId);

    const answers = [
      await as(doomed.apiKey),
      await as(doomed.apiKey, impatient),
      await as(reader.apiKey),
    ];
    expect(answers.map(outcome)).toEqual([
      '401 UNAUTHENTICATED',
      '401 UNAUTHENTICATED',
      '403 FORBIDDEN',
    ]);
    for (const { text, headers } of answers)
      expect(text + JSON.stringify(headers)).not.toContain(first.body.id);
    await expectDoneOnce(first.text);
  });

  test('the key may be bare or quoted, and is case-sensitive', async () => {
    const { send, body } = await begin();
    const replayed = async (key: string) =>
      (await send(stack.service, body, key)).get('Idempotent-Replayed');
    expect([
      await replayed('a"b, c'),
      await replayed('"a\\"b, c"'),
      await replayed('A"b, c'),
    ]).toEqual([undefined, 'true', undefined]);
  });

  test('a missing or malformed key is refused', async () => {
    const { shop, path, body, send, effects } = await begin();
    expect(outcome(await shop.post(path, body))).toBe('400 IDEMPOTENCY_KEY_REQUIRED');
    for (const key of ['', '""', '"open', 'x'.repeat(256), 'clé', 'a\tb', ['a', 'b']]) {
      expect(outcome(await send(stack.service, body, key as string))).toBe(
        '400 IDEMPOTENCY_KEY_INVALID',
      );
    }
    expect(await effects()).toBe(0);
    expect((await send(stack.service, body, 'x'.repeat(255))).status).toBe(status);
  });
});

test("another tenant's retry reveals nothing", async () => {
  const [ours, theirs] = [stack.shop(), stack.shop()];
  const first = await ours.create('k', order({ externalId: 'e' }));
  expect(await theirs.lookUp('k')).toEqual({ state: 'absent' });
  expect(outcome(await theirs.get(`/orders/${first.body.id}`))).toBe('404 NOT_FOUND');
  expect(outcome(await theirs.cancel('k', first.body.id))).toBe('404 NOT_FOUND');

  const own = await theirs.create('k', order({ externalId: 'e' }));
  expect([own.status, own.get('Idempotent-Replayed')]).toEqual([201, undefined]);
  expect(own.body.id).not.toBe(first.body.id);
  expect([await ours.stored(), await theirs.stored()]).toEqual(
    times(2, () => ({ orders: 1, keys: 1 })),
  );
  expect((await ours.create('k', order({ externalId: 'e' }))).text).toBe(first.text);
});

test('a key is scoped by operation, and a replay outlasts a change to the order', async () => {
  const shop = stack.shop();
  const created = await shop.create('k');
  expect((await shop.cancel('k', created.body.id)).body).toEqual({
    ...created.body,
    status: 'cancelled',
  });
  expect((await shop.create('k')).text).toBe(created.text);
});

test("a cancellation's fingerprint covers the order's id, in any letter case", async () => {
  const shop = stack.shop();
  const [one, two] = await shop.fill(2);
  await shop.cancel('k', one);
  expect(
    (await shop.cancel('k', one.toUpperCase(), { reason: '' })).get('Idempotent-Replayed'),
  ).toBe('true');
  expect(outcome(await shop.cancel('k', two))).toBe('422 IDEMPOTENCY_KEY_REUSED');
});

test('cancelling a cancelled order under a new key changes nothing', async () => {
  const shop = stack.shop();
  const [id] = await shop.fill(1);
  await shop.cancel('a', id, { reason: 'first' });
  const before = (await shop.get(`/orders/${id}`)).body;
  const again = await Promise.all(times(5, (n) => shop.cancel(`b${n}`, id, { reason: 'second' })));
  expect(again.map(outcome)).toEqual(times(5, () => '200'));
  expect((await shop.get(`/orders/${id}`)).body).toEqual({ ...before, cancelReason: 'first' });
  expect(await shop.count('events')).toBe(2);
});

test('a caller without orders:read learns the state of a key and no more', async () => {
  const shop = stack.shop();
  const { apiKey } = await stack.json(
    'api-key',
    'create',
    shop.name,
    '--permissions',
    'orders:create',
  );
  const writer = caller(stack.service.url, apiKey);
  const { body } = await writer.create('k');
  expect(await writer.lookUp('k')).toEqual({ state: 'completed' });
  expect((await writer.lookUp('k', 'cancel_order')).code).toBe('FORBIDDEN');
  for (const path of ['/orders', `/orders/${body.id}`, '/events']) {
    expect(outcome(await writer.get(path))).toBe('403 FORBIDDEN');
  }
});

test('look-ups never make an attempt find its key busy', async () => {
  const shop = stack.shop();
  for (let n = 0; n < 25; n++) {
    const [created] = await Promise.all([
      shop.at(impatient).create(`k${n}`),
      ...times(4, () => shop.lookUp(`k${n}`)),
    ]);
    expect(outcome(created)).toBe('201');
  }
});
