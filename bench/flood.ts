import { once } from 'node:events';
import { connect } from 'node:net';
import { median } from './load.js';

const MIB = 2 ** 20;

/** For each kind: the connections that send it, its body, and how many bytes more it promises. */
const KINDS: Record<string, [number, string, number]> = {
  '2 MiB of text in a field': [8, `{"note":"${'x'.repeat(2 * MIB - 20)}"}`, 0],
  'over 2 MiB': [8, ' '.repeat(2 * MIB + 1), 0],
  'a million levels of nesting': [8, '['.repeat(1e6) + ']'.repeat(1e6), 0],
  'a million-element array': [8, `{"lines":[${'0,'.repeat(1e6)}0]}`, 0],
  '700,000 empty objects': [8, `{"lines":[${'{},'.repeat(699_000)}{}]}`, 0],
  'a body that never ends': [200, '{', 1000],
  'a body that stops near 2 MiB': [20, ' '.repeat(2 * MIB - 1000), 1000],
};

/** Sends bad bodies to a service on loopback for `seconds`, and gives how each kind was answered. */
export function flood(url: string, apiKey: string, seconds: number) {
  const endAt = performance.now() + seconds * 1000;
  const run = async ([kind, [connections, body, withheld]]: [string, (typeof KINDS)[string]]) => {
    const head = `POST /orders HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${apiKey}\r\nIdempotency-Key: k\r\nContent-Type: application/json`;
    const bytes = Buffer.from(
      `${head}\r\nContent-Length: ${body.length + withheld}\r\n\r\n${body}`,
    );
    const [times, statuses] = [[] as number[], new Set<string>()];
    const sender = async () => {
      while (performance.now() < endAt) {
        const sentAt = performance.now();
        const socket = connect(Number(new URL(url).port), '127.0.0.1');
        socket.write(bytes);
        const [answer] = await once(socket, 'data');
        times.push(performance.now() - sentAt);
        statuses.add(String(answer).slice(9, 12));
        socket.destroy();
      }
    };
    await Promise.all(Array.from({ length: connections }, sender));
    return [kind, { count: times.length, statuses, p50Ms: median(times) }] as const;
  };
  return Promise.all(Object.entries(KINDS).map(run));
}
