import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { closers } from './processes.js';

/** `cut` closes the connection in place of this chunk. `silence` swallows it and all that follows. */
export type Verdict = 'pass' | 'cut' | 'silence';

export type Judge = (
  chunk: Buffer,
  direction: 'up' | 'down',
  link: Record<string, unknown>,
) => Verdict;

export type Proxy = Awaited<ReturnType<typeof startProxy>>;

/** A TCP proxy on loopback, for faults or a delay each way. `url` is the target's, through it. */
export async function startProxy(targetUrl: string, delayMs = 0) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    const { port } = new URL(proxy.target);
    const upstream = connect({ port: Number(port), host: '127.0.0.1', noDelay: true });
    const link = { silent: false };
    const relay = (from: Socket, to: Socket, direction: 'up' | 'down') => {
      sockets.add(from);
      from.on('error', () => undefined);
      from.on('close', () => {
        sockets.delete(from);
        // Across a silent link, the other end learns of it only when its own keepalive gives up.
        if (link.silent) setTimeout(() => to.destroy(), 15_000).unref();
        else to.end();
      });
      from.on('data', (chunk) => {
        const verdict = link.silent ? 'silence' : proxy.judge(chunk, direction, link);
        if (verdict === 'pass' && delayMs) setTimeout(() => to.write(chunk), delayMs);
        else if (verdict === 'pass') to.write(chunk);
        else if (verdict === 'silence') link.silent = true;
        else for (const socket of [from, to]) socket.destroy();
      });
    };
    relay(client, upstream, 'up');
    relay(upstream, client, 'down');
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = new URL(targetUrl);
  url.port = String((server.address() as AddressInfo).port);

  const proxy = {
    url: url.href.replace(/\/$/, ''),
    /** Where new connections go. */
    target: targetUrl,
    judge: passAll as Judge,
    cutAll: () => sockets.forEach((socket) => socket.destroy()),
    close: () => {
      server.close();
      proxy.cutAll();
    },
  };
  closers.push(proxy.close);
  return proxy;
}

export const passAll: Judge = () => 'pass';

/** Lets a saving transaction's COMMIT reach PostgreSQL or not, and loses what follows. */
export function aroundCommit(moment: 'before' | 'after', verdict: Verdict): Judge {
  return (chunk, direction, link) => {
    // The service's save, or the module's.
    const saves = chunk.includes('"location"') || chunk.includes(');COMMIT');
    if (direction === 'up' && saves) link.saving = true;
    if (!link.saving || !chunk.includes('COMMIT\0')) return 'pass';
    return direction === (moment === 'before' ? 'up' : 'down') ? verdict : 'pass';
  };
}
