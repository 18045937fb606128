import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { answer, startHttpServer } from './support/http-server.js';
import { cli, eventually, launch, MAIN, scratchFolder } from './support/processes.js';
import { startProxy } from './support/proxy.js';
import { order, times, useStack } from './support/stack.js';

const stack = useStack();
const line = (externalId: unknown, fields = {}) => JSON.stringify(order({ externalId, ...fields }));

function fileOf(content: string | Buffer) {
  const file = join(scratchFolder(), 'orders.jsonl');
  writeFileSync(file, content);
  return file;
}

async function run(file: string, apiKey: string, url = stack.service.url) {
  const { code, stdout } = await cli(['import', file, '--url', url, '--json'], {
    ORDER_ONCE_API_KEY: apiKey,
  });
  return { exitCode: code, ...JSON.parse(stdout) };
}

test('a run that loses answers and is killed resumes, and a rerun after the purge adds nothing', async () => {
  const shop = stack.shop();
  const file = fileOf(times(1500, (n) => line(n % 2 ? n : `№${n}`)).join('\n'));
  const proxy = await startProxy(stack.service.url);
  let [answers, stopAt] = [0, 6];
  proxy.judge = (chunk, direction) => {
    if (direction === 'up' || !chunk.includes('HTTP/1.1')) return 'pass';
    return ++answers > stopAt ? 'silence' : answers % 3 ? 'pass' : 'cut';
  };
  const first = launch([MAIN, 'import', file, '--url', proxy.url], {
    ORDER_ONCE_API_KEY: shop.apiKey,
  });
  await eventually(() => answers > stopAt);
  await first.kill();
  expect(await shop.count('orders')).toBeLessThan(1500);

  stopAt = Infinity;
  const resumed = await run(file, shop.apiKey, proxy.url);
  expect([resumed.exitCode, resumed.created + resumed.existing]).toEqual([0, 1500]);
  await shop.expireKeys();
  await stack.json('purge');
  expect(await run(file, shop.apiKey)).toEqual({
    exitCode: 0,
    created: 0,
    existing: 1500,
    rejected: 0,
    unresolved: 0,
    problems: [],
  });
  expect(await shop.count('orders')).toBe(1500);
});

test('a bad line stops no other, and is listed by number', async () => {
  const shop = stack.shop();
  const lines = [
    line('a'),
    '{"currency":',
    '',
    line(undefined),
    line('b', { currency: 'pounds' }),
    line('a', { note: 'changed' }),
    JSON.stringify({ idempotencyKey: 'own', order: order() }),
    JSON.stringify({ idempotencyKey: '', order: order() }),
    `[${line('c')}]`,
    line('d', { note: 'café' }),
    line('e', { note: 'n'.repeat(3e6) }),
    `{"externalId":"f","note":${'['.repeat(50)}${']'.repeat(50)}}`,
    line('g'),
  ];
  const file = fileOf(Buffer.from(lines.join('\n'), 'latin1'));
  const { problems, ...counts } = await run(file, shop.apiKey);
  expect(counts).toEqual({ exitCode: 1, created: 3, existing: 0, rejected: 9, unresolved: 0 });
  expect(problems.map((problem) => `${problem.line} ${problem.code}`)).toEqual([
    '2 MALFORMED_REQUEST',
    '4 IDEMPOTENCY_KEY_REQUIRED',
    '5 VALIDATION_FAILED',
    '6 IDEMPOTENCY_KEY_REUSED',
    '8 IDEMPOTENCY_KEY_INVALID',
    '9 VALIDATION_FAILED',
    '10 MALFORMED_REQUEST',
    '11 PAYLOAD_TOO_LARGE',
    '12 VALIDATION_FAILED',
  ]);
  const { stdout } = await cli(['import', file, '--url', stack.service.url], {
    ORDER_ONCE_API_KEY: shop.apiKey,
  });
  expect(stdout).toMatch(
    /^line 5: rejected, VALIDATION_FAILED: \/currency must be.*\(externalId b\)$/m,
  );
  expect(stdout).toContain('0 created, 3 existing, 9 rejected, 0 unresolved');
});

test('a file as people save it gives the same orders', async () => {
  const shop = stack.shop();
  await run(fileOf([line(1), line('é')].join('\n')), shop.apiKey);
  for (const end of ['\r\n', '\r']) {
    const saved = fileOf(`\uFEFF${[line('1'), ' \t', ` ${line(' e\u0301')} `, '', ''].join(end)}`);
    expect(await run(saved, ` ${shop.apiKey}\r`, `${stack.service.url}/`)).toMatchObject({
      exitCode: 0,
      created: 0,
      existing: 2,
    });
  }
  expect(await shop.stored()).toEqual({ orders: 2, keys: 2 });
});

test('one JSON array, on one line or many, gives the same orders as lines do', async () => {
  const shop = stack.shop();
  // Enough for strings and their escapes to straddle the chunks that the file is read in.
  const orders = times(300, (n) =>
    order({ externalId: n, note: `é],{"${'\\'.repeat(900)}${'x'.repeat(n % 2)}` }),
  );
  expect((await run(fileOf(JSON.stringify(orders)), shop.apiKey)).created).toBe(300);
  for (const text of [
    orders.map((each) => JSON.stringify(each)).join('\n'),
    `\uFEFF\r\n${JSON.stringify(orders, null, '\t').replaceAll('\n', '\r\n')}\r\n`,
    orders.map((each) => JSON.stringify(each, null, 2)).join('\n'),
  ]) {
    expect(await run(fileOf(text), shop.apiKey)).toMatchObject({ exitCode: 0, existing: 300 });
  }
});

test('a bad element of an array stops no other, and an array that is cut off is not taken for whole', async () => {
  const elements = [
    line('a'),
    '7',
    line('b', { currency: 'pounds' }),
    line('c', { note: 'n'.repeat(3e6) }),
    line('d'),
  ];
  const { problems, created } = await run(fileOf(`[${elements.join()},`), stack.shop().apiKey);
  expect([created, problems]).toMatchObject([
    2,
    [
      { line: 2, code: 'VALIDATION_FAILED' },
      { line: 3, externalId: 'b' },
      { line: 4, code: 'PAYLOAD_TOO_LARGE' },
      { line: 6, code: 'MALFORMED_REQUEST' },
    ],
  ]);
});

test.each([
  ['not JSON', 1, 'externalId;currency\n1;GBP\n2;GBP\n'],
  ['UTF-16', 1, Buffer.from(`\uFEFF${line(1)}\n${line(2)}`, 'utf16le')],
  ['UTF-16', 1, Buffer.from(line(1), 'utf16le').swap16()],
  ['no orders', 0, '\uFEFF\r\n'],
  ['no orders', 0, '[ ]'],
])('a file gets the one message "%s" (case %#)', async (message, code, content) => {
  const result = await cli(['import', fileOf(content), '--url', stack.service.url], {
    ORDER_ONCE_API_KEY: 'key',
  });
  expect([result.code, result.stderr.trim().split('\n')]).toEqual([
    code,
    [expect.stringContaining(message)],
  ]);
});

test('of two lines with one externalId the earlier wins, across batches too', async () => {
  const lines = times(400, (n) => line(n % 100, { note: `${n}` }));
  const { created, problems } = await run(fileOf(lines.join('\n')), stack.shop().apiKey);
  expect([created, problems.length, problems[0].line]).toEqual([100, 300, 101]);
});

test('a line does not overtake an earlier one with its externalId that is unresolved', async () => {
  const gateway = await startHttpServer((call) => {
    const results = JSON.parse(call.body).items.map((_, at) =>
      at ? { status: 201, body: {} } : { status: 500, body: {} },
    );
    answer(call, 200, {}, JSON.stringify({ results }));
  });
  const lines = [line('a'), line('b'), line('a', { note: 'later' })];
  const { created, problems } = await run(fileOf(lines.join('\n')), 'key', gateway.url);
  expect([created, gateway.calls.length]).toEqual([1, 1]);
  expect(problems).toMatchObject([
    { line: 1, state: 'unresolved' },
    { line: 3, code: 'NOT_SENT' },
  ]);
});

test('an API key that is turned down leaves every line unresolved', async () => {
  const result = await run(fileOf(times(900, (n) => line(n)).join('\n')), 'unknown');
  expect(result).toMatchObject({ exitCode: 1, rejected: 0, unresolved: 900 });
  expect([result.problems[0].code, result.problems.at(-1).code]).toEqual([
    'UNAUTHENTICATED',
    'NOT_SENT',
  ]);
});
