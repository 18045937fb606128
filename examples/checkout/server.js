import { build } from 'esbuild';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { createShop } from './shop.js';

const file = (name) => fileURLToPath(new URL(`public/${name}`, import.meta.url));

/** Serves the page and the shop's two routes on loopback. */
export async function startShop({ port, ...options }) {
  const routes = createShop(options);
  const { outputFiles } = await build({
    entryPoints: [file('checkout.js')],
    define: { SERVICE_URL: JSON.stringify(options.serviceUrl) },
    bundle: true,
    format: 'esm',
    write: false,
  });
  const pages = {
    'GET /': ['text/html; charset=utf-8', await readFile(file('index.html'))],
    'GET /style.css': ['text/css', await readFile(file('style.css'))],
    'GET /checkout.js': ['text/javascript', outputFiles[0].contents],
  };

  async function answer(request) {
    const name = `${request.method} ${request.url.split('?')[0]}`;
    const result = await routes[name]?.(request);
    return result ? ['application/json', JSON.stringify(result)] : pages[name];
  }

  const server = createServer((request, response) => {
    answer(request).then(
      ([type, body] = ['text/plain']) =>
        response.writeHead(body ? 200 : 404, { 'Content-Type': type }).end(body),
      () => response.writeHead(502).end(),
    );
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server;
}
