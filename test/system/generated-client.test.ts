import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../support/packed-app.js';
import { scratchFolder } from '../support/processes.js';
import { useStack } from '../support/stack.js';

const stack = useStack();

test("a client that openapi-typescript generates takes the README's order, and reads amounts as text", () => {
  const folder = scratchFolder();
  const packages = [
    'openapi-typescript@7.13.0',
    'openapi-fetch@0.17.0',
    'typescript@5.9.3',
    'tsx@4.23.18',
  ];
  run(folder, 'npm', 'install', '--prefix', '.', '--ignore-scripts', '--no-audit', ...packages);
  run(
    folder,
    'npx',
    'openapi-typescript',
    `${stack.service.url}/openapi.json`,
    '--output',
    'api.d.ts',
  );
  const [, body] = /-d '(.*)'/.exec(readFileSync('README.md', 'utf8'))!;
  writeFileSync(
    join(folder, 'shop.mts'),
    `import createClient from 'openapi-fetch';
     import type { paths } from './api.js';
     const api = createClient<paths>({ baseUrl: '${stack.service.url}', headers: { Authorization: 'Bearer ${stack.shop().apiKey}' } });
     const header = { 'Idempotency-Key': 'k' };
     const path = { id: (await api.POST('/orders', { params: { header }, body: ${body} })).data!.id };
     const order = (await api.GET('/orders/{id}', { params: { path } })).data!;
     const texts: (string | undefined)[] = [order.externalId, order.tax, order.lines[0].unitPrice, order.metadata?.a];
     order.lines[0].quantity = '3';
     const amended = await api.POST('/orders/{id}/amend', { params: { path, header }, body: { expectedVersion: 1, order } });
     console.log(texts[2], amended.data?.total);`,
  );
  run(
    folder,
    'npx',
    'tsc',
    '--strict',
    '--noEmit',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    'shop.mts',
  );
  expect(run(folder, 'npx', 'tsx', 'shop.mts')).toBe('8.5 25.50');
});
