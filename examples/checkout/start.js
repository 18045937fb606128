// npm run example: the service and the shop together, on a database that is thrown away afterwards.
import getPort from 'get-port';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { startShop } from './server.js';

const [port, servicePort] = [await getPort({ port: 8080 }), await getPort({ port: 3000 })];
const folder = mkdtempSync(join(tmpdir(), 'order-once-example-'));
const service = spawn(process.execPath, [join(process.cwd(), 'dist/src/main.js'), 'serve'], {
  cwd: folder,
  stdio: ['ignore', 'pipe', 'inherit'],
  env: {
    PATH: process.env.PATH,
    DATA_DIR: folder,
    PORT: servicePort,
    CORS_ORIGINS: `http://127.0.0.1:${port},http://localhost:${port}`,
  },
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => service.kill());

// On its first run the service prints a demo tenant's API key. After that come its log lines.
createInterface(service.stdout).on('line', (line) => {
  if (line.includes('"msg":"attempt"')) console.log(line);
  const apiKey = /Bearer (\w+)/.exec(line)?.[1];
  if (!apiKey) return;
  void startShop({ port, apiKey, serviceUrl: `http://127.0.0.1:${servicePort}` }).then(() =>
    console.log(`The checkout is at http://127.0.0.1:${port}`),
  );
});

const [code] = await once(service, 'exit');
rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
process.exit(code);
