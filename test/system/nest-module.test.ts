import getPort from 'get-port';
import { cpSync } from 'node:fs';
import { dirname } from 'node:path';
import { moduleSuite } from '../support/module-suite.js';
import { buildApp, packModule, run } from '../support/packed-app.js';
import { eventually, launch, scratchFolder, serve, cleanUp } from '../support/processes.js';
import { caller, createDatabase, outcome } from '../support/stack.js';

const nest = (version: string, adapter: string) => [
  `@nestjs/common@${version}`,
  `@nestjs/core@${version}`,
  adapter,
  '@nestjs/event-emitter@12.0.3',
  'pg@8.23.1',
  '@types/pg@8.23.1',
  'rxjs@7.8.2',
  'reflect-metadata@0.2.2',
  'class-transformer@0.5.1',
  'class-validator@0.15.1',
  '@types/node@20.19.43',
];
const twelve = (adapter: string) => [
  ...nest('12.8.0', adapter),
  '@nestjs/typeorm@12.0.4',
  'typeorm@1.1.4',
];
const eleven = (adapter: string) => [
  ...nest('11.2.16', adapter),
  '@nestjs/typeorm@11.0.3',
  'typeorm@0.3.31',
];

const LIBRARIES = [
  'typeorm-transactional@0.5.0',
  'nestjs-cls@6.3.0',
  '@nestjs-cls/transactional@3.3.0',
  '@nestjs-cls/transactional-adapter-typeorm@1.4.1',
];

// The lower ends of the module's peer ranges.
describe.each([
  [
    'Nest 12 on Express',
    'module',
    twelve('@nestjs/platform-express@12.8.0'),
    { ADAPTER: 'Express' },
  ],
  [
    'Nest 12 on Fastify',
    'module',
    twelve('@nestjs/platform-fastify@12.6.3'),
    { ADAPTER: 'Fastify' },
  ],
  [
    'Nest 11 on Express',
    'commonjs',
    [...eleven('@nestjs/platform-express@11.2.16'), ...LIBRARIES],
    { ADAPTER: 'Express', LIBRARIES: 1 },
  ],
  [
    'Nest 11 on Fastify',
    'commonjs',
    eleven('@nestjs/platform-fastify@11.2.8'),
    { ADAPTER: 'Fastify' },
  ],
] as const)('%s', (_, type, packages, settings) => {
  moduleSuite(() => buildApp(type, [...packages]), settings);
});

afterAll(cleanUp);

test.each([
  ['1', twelve('@nestjs/platform-express@12.8.0')],
  ['0.3', eleven('@nestjs/platform-express@11.2.16')],
])(
  'on TypeORM %s, pg-native is refused at the start, and the cure that is named works',
  async (_, packages) => {
    const main = buildApp('module', [...packages, 'pg-native@3.9.1']);
    run(dirname(dirname(main)), 'npm', 'rebuild', 'libpq');
    const { directUrl } = await createDatabase('template0');
    run('.', 'psql', directUrl, '-c', 'CREATE SCHEMA billing');
    const env = { ADAPTER: 'Express', DATABASE_URL: directUrl };
    await expect(serve(env, [main])).rejects.toThrow('driver: { ...pg, native: null }');
    expect((await serve({ ...env, WITHOUT_NATIVE: 1 }, [main])).url).toMatch(/^http/);
  },
  300_000,
);

test('the example app installs, migrates an empty database, and makes one invoice', async () => {
  const folder = scratchFolder();
  cpSync('examples/invoices', folder, { recursive: true });
  packModule(folder);
  run(folder, 'npm', 'install', '--ignore-scripts', '--no-audit');
  run(folder, 'npx', 'tsc');
  const env = { DATABASE_URL: (await createDatabase('template0')).url, PORT: await getPort() };
  const { output } = launch(['dist/main.js'], env, folder);
  const api = caller(`http://127.0.0.1:${env.PORT}`, '');
  await eventually(() => api.get('/').catch(() => false));

  const send = (headers = {}) => api.post('/invoices', { customer: 'A', cents: 1 }, 'k', headers);
  const [first, retry] = [await send({ 'X-Account': 'acme' }), await send({ 'X-Account': 'acme' })];
  expect([first.status, first.body.id, output.stderr]).toEqual([201, 1, '']);
  expect([retry.text, retry.get('Idempotent-Replayed')]).toEqual([first.text, 'true']);
  expect(outcome(await send())).toBe('403 FORBIDDEN');
}, 300_000);
