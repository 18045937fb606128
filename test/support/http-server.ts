import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { closers } from './processes.js';

export interface Call {
  request: IncomingMessage;
  response: ServerResponse;
  body: string;
}

/** A server on loopback that keeps every call, and leaves the answer to `handle`. */
export async function startHttpServer(handle: (call: Call) => unknown) {
  const calls: Call[] = [];
  const server = createServer((request, response) => {
    text(request)
      .then((body) => handle(calls[calls.push({ request, response, body }) - 1]))
      .catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address() as AddressInfo;
  const down = () => server.close().closeAllConnections();
  closers.push(down);
  return {
    url: `http://127.0.0.1:${port}`,
    server,
    calls,
    down,
    up: () => once(server.listen(port, '127.0.0.1').unref(), 'listening'),
  };
}

export const answer = ({ response }: Call, status: number, headers = {}, body = '') =>
  void response.writeHead(status, headers).end(body);
