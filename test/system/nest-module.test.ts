import getPort from 'get-port';
import { cpSync } from 'node:fs';
import { moduleSuite } from '../support/module-suite.js';
import { buildApp, packModule, run } from '../support/packed-app.js';
import { eventually, launch, scratchFolder, cleanUp } from '../support/processes.js';
import { caller, createDatabase, outcome } from '../support/stack.js';

const nest = (version: string, adapter: string) => [
  `@nestjs/common@${version}`,
  `@nestjs/core@${version}`,
  adapter,
  'pg@8.23.1',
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

// The lower ends of the module's peer ranges.
describe.each([
  [
    'Nest 12 on Express',
    'module',
    twelve('@nestjs/platform-express@12.8.0'),
    { ADAPTER: 'Express' },
  ],
  [
    'Nest 12 on Fastify, pipelining',
    'module',
    twelve('@nestjs/platform-fastify@12.6.3'),
    { ADAPTER: 'Fastify', PIPELINING: 1 },
  ],
  [
    'Nest 11 on Express, pipelining',
    'commonjs',
    eleven('@nestjs/platform-express@11.2.16'),
    { ADAPTER: 'Express', PIPELINING: 1 },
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
