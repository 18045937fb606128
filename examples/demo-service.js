// The service for an example, on a database that is thrown away afterwards.
import getPort from 'get-port';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const MAIN = fileURLToPath(new URL('../dist/src/main.js', import.meta.url));

/** This process ends when the service does. */
export async function startDemoService(settings, onLine) {
  const cwd = mkdtempSync(join(tmpdir(), 'order-once-example-'));
  const port = await getPort({ port: 3000 });
  const env = { PATH: process.env.PATH, DATA_DIR: cwd, PORT: port, ...settings };
  const stdio = ['ignore', 'pipe', 'inherit'];
  const service = spawn(process.execPath, [MAIN, 'serve'], { cwd, env, stdio });
  const stop = () => service.kill();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, stop);
  void once(service, 'exit').then(([code]) => {
    rmSync(cwd, { recursive: true, force: true, maxRetries: 10 });
    process.exit(process.exitCode ?? code);
  });

  // On its first run the service prints a demo tenant's API key. After that come its log lines.
  const apiKey = await new Promise((resolve) => {
    createInterface(service.stdout).on('line', (line) => {
      const found = /Bearer (\w+)/.exec(line);
      if (found) resolve(found[1]);
      else onLine?.(line);
    });
  });
  const command = async (...args) => {
    const run = promisify(execFile)(process.execPath, [MAIN, ...args, '--json'], { cwd, env });
    return JSON.parse((await run).stdout);
  };
  return { url: `http://127.0.0.1:${port}`, apiKey, command, stop };
}
