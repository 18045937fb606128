// What every idempotent operation promises, in the service and in any app that has the module.
import { eventually, type Service } from './processes.js';
import { startProxy } from './proxy.js';
import { caller, outcome, times, type Shop, type useStack } from './stack.js';

export interface Instances {
  /** It lets a duplicate wait for 5 s. */
  usual: Service;
  /** It lets none wait. */
  impatient: Service;
  /** One more, until the end of the test, or of the file. */
  another: (settings?: object) => Promise<Service>;
  lasting: (settings: object) => Promise<Service>;
  second: () => Promise<Service>;
}

export interface OperationUnderTest {
  name: string;
  status: number;
  /** The outcome of a body with an unknown field. */
  invalid: string;
  /** A statement whose lock holds the operation inside its transaction. */
  stall: string;
  /** Prepares what it acts on. `other` is a valid body that differs. */
  intent: (shop: Shop) => Promise<{ path: string; body: object; other: object }>;
  locationOf: (body: any) => string;
  effects: (shop: Shop) => Promise<number>;
  stored: (shop: Shop) => Promise<{ records: number; keys: number }>;
}

export function contractSuite(
  stack: ReturnType<typeof useStack>,
  instances: Instances,
  operation: OperationUnderTest,
) {
  const { name, status, stall, intent, stored } = operation;

  async function begin() {
    const shop = stack.shop();
    const { path, body, other } = await intent(shop);
    const send = (to: { url: string } = instances.usual, content: object = body, key = 'k') =>
      shop.at(to).post(path, content, key);
    const effects = () => operation.effects(shop);
    const lookUp = (to = instances.usual) => shop.at(to).lookUp('k', name);
    /** One record and one effect, a saved outcome with these bytes, and a replay for the next attempt. */
    const expectDoneOnce = async (text: string) => {
      expect([(await stored(shop)).records, await effects()]).toEqual([1, 1]);
      expect(await lookUp()).toMatchObject({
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
    return { shop, path, body, other, send, effects, lookUp, expectDoneOnce };
  }

  test('a retry gets the same status, headers and bytes, and does not extend the key', async () => {
    const { send, lookUp, expectDoneOnce } = await begin();
    expect(await lookUp()).toEqual({ state: 'absent' });
    const [first, second] = [await send(), await send(instances.impatient)];
    expect(first.get('Idempotent-Replayed')).toBeUndefined();
    expect(first.get('Location')).toBe(operation.locationOf(first.body));
    for (const header of ['Location', 'Idempotency-Key-Expires', 'Content-Type']) {
      expect(second.get(header)).toBe(first.get(header));
    }
    const days = (Date.parse(first.get('Idempotency-Key-Expires')!) - Date.now()) / 86_400_000;
    expect(days).toBeCloseTo(7, 2);
    await expectDoneOnce(first.text);
  });

  test('when the connection is cut after the commit, the retry gets the bytes that were lost', async () => {
    const { send, expectDoneOnce } = await begin();
    const proxy = await startProxy(instances.usual.url);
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
    const second = await instances.second();
    const answers = await Promise.all(times(40, (n) => send(n % 2 ? second : instances.usual)));
    expect(new Set(answers.map((answer) => `${answer.status} ${answer.text}`)).size).toBe(1);
    expect(answers.filter((answer) => !answer.get('Idempotent-Replayed'))).toHaveLength(1);
    await expectDoneOnce(answers[0].text);
  });

  test('the same key with other input gets 422 and changes nothing', async () => {
    const { send, other, expectDoneOnce } = await begin();
    const first = await send();
    const reused = await send(instances.usual, other);
    expect(outcome(reused)).toBe('422 IDEMPOTENCY_KEY_REUSED');
    expect(reused.body.original).toEqual({ status, location: first.get('Location') });
    await expectDoneOnce(first.text);
  });

  test('a process killed inside its transaction leaves nothing, and the retry succeeds', async () => {
    const { shop, send, effects, lookUp, expectDoneOnce } = await begin();
    const [doomed, before] = [await instances.another(), await stored(shop)];
    const release = await stack.hold(stall);
    const lost = send(doomed).catch(() => 'lost');
    await stack.blocked();
    await doomed.kill();
    expect(await lost).toBe('lost');
    // The lock is still held, so it is the server's check on the connection that frees the key.
    await eventually(async () => (await lookUp()).state === 'absent', 5000);
    await release();
    expect([await stored(shop), await effects()]).toEqual([before, 0]);
    const retry = await send();
    expect(retry.get('Idempotent-Replayed')).toBeUndefined();
    await expectDoneOnce(retry.text);
  });

  test('while the first attempt runs, a duplicate waits for it or gets 409', async () => {
    const { send, lookUp, expectDoneOnce } = await begin();
    const release = await stack.hold(stall);
    const first = send(instances.impatient);
    await stack.blocked();
    const patient = send();
    const refused = await send(instances.impatient);
    expect([outcome(refused), refused.get('Retry-After')]).toEqual([
      '409 IDEMPOTENCY_KEY_IN_USE',
      '1',
    ]);
    expect(await lookUp()).toEqual({ state: 'pending' });
    await release();
    expect((await patient).text).toBe((await first).text);
    await expectDoneOnce((await first).text);
  });

  test('another instance sees a held key as pending, and answers 409 for it', async () => {
    const { send, lookUp } = await begin();
    const release = await stack.hold(stall);
    const first = send();
    await stack.blocked();
    expect(await lookUp(instances.impatient)).toEqual({ state: 'pending' });
    expect(outcome(await send(instances.impatient))).toBe('409 IDEMPOTENCY_KEY_IN_USE');
    await release();
    expect((await first).status).toBe(status);
  });

  test('concurrent replays never get 409, even with no wait allowed', async () => {
    const { send } = await begin();
    await send();
    const answers = await Promise.all(
      times(30, (n) => send(n % 3 ? instances.impatient : instances.usual)),
    );
    expect(new Set(answers.map(outcome))).toEqual(new Set([`${status}`]));
  });

  test('a refusal leaves the key unspent', async () => {
    const { send, effects, expectDoneOnce } = await begin();
    expect(outcome(await send(instances.usual, { colour: 'red' }))).toBe(operation.invalid);
    expect(await effects()).toBe(0);
    await expectDoneOnce((await send()).text);
  });

  test('a revoked or under-permitted key gets no replay on any instance', async () => {
    const { shop, path, body, send, expectDoneOnce } = await begin();
    const [reader, doomed] = await Promise.all([
      stack.json('api-key', 'create', shop.name, '--permissions', 'orders:read'),
      stack.json('api-key', 'create', shop.name),
    ]);
    const as = (apiKey: string, { url } = instances.usual) =>
      caller(url, apiKey).post(path, body, 'k');
    const first = await as(doomed.apiKey);
    expect((await send()).text).toBe(first.text);
    await stack.json('api-key', 'revoke', doomed.apiKeyId);

    const answers = [
      await as(doomed.apiKey),
      await as(doomed.apiKey, instances.impatient),
      await as(reader.apiKey),
    ];
    expect(answers.map(outcome)).toEqual([
      '401 UNAUTHENTICATED',
      '401 UNAUTHENTICATED',
      '403 FORBIDDEN',
    ]);
    for (const { text, headers } of answers)
      expect(text + JSON.stringify(headers)).not.toContain(first.get('Location')!.slice(-36));
    await expectDoneOnce(first.text);
  });

  test('the key may be bare or quoted, and is case-sensitive', async () => {
    const { send, body } = await begin();
    const replayed = async (key: string) =>
      (await send(instances.usual, body, key)).get('Idempotent-Replayed');
    expect([await replayed('a"b,c'), await replayed('"a\\"b,c"'), await replayed('A"b,c')]).toEqual(
      [undefined, 'true', undefined],
    );
  });

  test('a missing or malformed key is refused', async () => {
    const { shop, path, body, send, effects } = await begin();
    expect(outcome(await shop.at(instances.usual).post(path, body))).toBe(
      '400 IDEMPOTENCY_KEY_REQUIRED',
    );
    for (const key of [
      '',
      '""',
      '"open',
      'x'.repeat(256),
      'clé',
      'a\tb',
      ['a', 'b'],
      ['a', ''],
      'k, k',
      'k,k',
      'a,b,a,b',
      '"k", "k"',
    ]) {
      expect(outcome(await send(instances.usual, body, key as string))).toBe(
        '400 IDEMPOTENCY_KEY_INVALID',
      );
    }
    expect(await effects()).toBe(0);
    expect((await send(instances.usual, body, `"${'x, '.repeat(85)}"`)).status).toBe(status);
  });
}
