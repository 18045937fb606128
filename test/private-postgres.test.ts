import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import {
  cleanUp,
  cli,
  eventually,
  launch,
  MAIN,
  scratchFolder,
  serve,
} from './support/processes.js';
import { caller } from './support/stack.js';

afterAll(cleanUp);

test('the first run shows a request that works, and its order outlives every kind of stop', async () => {
  const env = { DATA_DIR: join(scratchFolder(), 'with space') };
  const lockFile = join(env.DATA_DIR, 'postgres/data/postmaster.pid');
  let service = await serve(env);
  const [, apiKey, key, body] = await eventually(() =>
    /Bearer (\w+)'.*Idempotency-Key: (.*?)'.*-d '(.*?)'/s.exec(service.output.stdout),
  );
  const send = () => caller(service.url, apiKey).create(key, body);
  const first = await send();
  expect(first.status).toBe(201);
  expect(statSync(join(env.DATA_DIR, 'postgres/password')).mode & 0o777).toBe(0o600);

  process.kill(Number.parseInt(readFileSync(lockFile, 'utf8')), 'SIGQUIT');
  await eventually(async () => (await send()).status === 503);
  await eventually(async () => (await send()).text === first.text);

  for (const signal of ['SIGKILL', 'SIGTERM'] as const) {
    await service.kill(signal);
    service = await serve(env);
    expect((await send()).text).toBe(first.text);
    expect(service.output.stdout).not.toContain('Bearer');
  }

  // A command joins a running server without stopping it, and starts one when there is none.
  const announced = {
    code: 0,
    stdout: expect.stringContaining('demo'),
    stderr: expect.stringContaining(env.DATA_DIR),
  };
  expect(await cli(['tenant', 'list'], env)).toEqual(announced);
  expect((await send()).text).toBe(first.text);
  await service.kill();
  await eventually(() => !existsSync(lockFile));
  expect(await cli(['tenant', 'list'], env)).toEqual(announced);
  await eventually(() => !existsSync(lockFile));
});

test('a kill during the first initdb leaves no folder behind', async () => {
  const folder = scratchFolder();
  const { kill } = launch([MAIN, 'serve'], { DATA_DIR: folder });
  await eventually(() =>
    readdirSync(folder).some((draft) => existsSync(join(folder, draft, 'data/base'))),
  );
  await kill();
  expect(await eventually(() => readdirSync(folder).length === 0)).toBe(true);
});
