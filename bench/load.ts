import { Client, type Dispatcher } from 'undici';

export interface Shot {
  path: string;
  headers: Record<string, string>;
  body?: string | Buffer;
  /** How many orders it carries. */
  orders?: number;
}

export interface Round {
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
  orders: number;
}

export const quantile = (values: number[], q: number) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * q))];

export const median = (values: number[]) => quantile(values, 0.5);

/** undici's lowest level, so that the generator takes little of the cores that it shares. */
export function fire(client: Dispatcher, { path, headers, body }: Shot) {
  return new Promise<{ status: number; text: string; retryAfter: number }>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let [status, retryAfter] = [0, 0];
    client.dispatch(
      { path, headers, body, method: body === undefined ? 'GET' : 'POST' },
      {
        onRequestStart() {},
        onResponseStart: (_, statusCode, received) =>
          void ([status, retryAfter] = [statusCode, Number(received['retry-after'])]),
        onResponseData: (_, chunk) => void chunks.push(chunk),
        onResponseEnd: () =>
          resolve({ status, retryAfter, text: Buffer.concat(chunks).toString() }),
        onResponseError: (_, error) => reject(error),
      },
    );
  });
}

/**
 * Each connection sends its next request when it has the answer to the last, until the time is up
 * or `next` has no more. Every request is waited for, and anything but a success throws.
 */
export async function load(
  url: string,
  connections: number,
  seconds: number,
  next: (connection: number) => Shot | undefined,
): Promise<Round> {
  const latencies: number[] = [];
  const startedAt = performance.now();
  let orders = 0;
  const run = async (_: unknown, connection: number) => {
    const client = new Client(url);
    for (let shot; performance.now() - startedAt < seconds * 1000 && (shot = next(connection));) {
      const sentAt = performance.now();
      const { status, text } = await fire(client, shot);
      latencies.push(performance.now() - sentAt);
      const created = shot.orders ? text.split('"status":201').length - 1 : undefined;
      if (status >= 300 || created !== shot.orders)
        throw new Error(`${url} gave ${status}: ${text.slice(0, 300)}`);
      orders += shot.orders ?? 1;
    }
    await client.close();
  };
  await Promise.all(Array.from({ length: connections }, run));
  const perSecond = orders / ((performance.now() - startedAt) / 1000);
  return { perSecond, p50Ms: median(latencies), p99Ms: quantile(latencies, 0.99), orders };
}
