// More valid work than an instance can take, in four ways, each beside a load that it can take.
import type { ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { Client } from 'undici';
import { residentMiB } from '../test/support/processes.js';
import { fire, load, type Shot } from './load.js';
import { batch, cycle, sampleOrders, single } from './orders.js';

interface Tally {
  going: boolean;
  note: (status: number | string, orders: number, ms: number) => void;
}

type Caller = (tally: Tally) => Promise<void>;
type Callers = (url: string, apiKeys: string[]) => Caller[];

const small = sampleOrders(3);
const megabyte = cycle([
  {
    currency: 'GBP',
    lines: Array.from({ length: 2000 }, (_, n) => ({
      name: `${n}`.padEnd(470, 'n'),
      quantity: 1,
      unitPrice: 1,
    })),
  },
]);
const many = <T>(count: number, make: (n: number) => T) =>
  Array.from({ length: count }, (_, n) => make(n));

/** One connection that sends again at once after a success, and after a refusal when it is told to. */
const sender =
  (url: string, next: () => Shot): Caller =>
  async (tally) => {
    const client = new Client(url);
    while (tally.going) {
      const sentAt = performance.now();
      const { status, text, retryAfter } = await fire(client, next()).catch(({ code }) => ({
        status: code,
        text: '',
        retryAfter: 1,
      }));
      tally.note(
        status,
        status === 201 ? 1 : text.split('"status":201').length - 1,
        performance.now() - sentAt,
      );
      if (!(status < 300)) await sleep(1000 * retryAfter);
    }
    await client.destroy();
  };

const orders =
  (connections: number): Callers =>
  (url, [apiKey]) =>
    many(connections, () => sender(url, () => single(apiKey, small)));

// One buffer serves them all, or the load would take more of the cores than the service does.
const body = Buffer.from(megabyte('').replace('"externalId":"",', ''));
const largeOrders =
  (connections: number): Callers =>
  (url, apiKeys) =>
    many(connections, (n) =>
      sender(url, () => ({ ...single(apiKeys[n % 30], () => '', randomUUID()), body })),
    );

const batches =
  (connections: number): Callers =>
  (url, [apiKey]) =>
    many(connections, () => sender(url, () => batch(apiKey, small)));

const neverReads =
  (url: string, apiKey: string, afterMs: number): Caller =>
  async (tally) => {
    await sleep(afterMs);
    const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => undefined);
    socket
      .pause()
      .write(`GET /orders HTTP/1.1\r\nAuthorization: Bearer ${apiKey}\r\n\r\n`.repeat(100));
    while (tally.going) await sleep(100);
    socket.destroy();
  };

export const OVERLOADS: Record<
  string,
  {
    prepare?: (url: string, apiKeys: string[]) => Promise<unknown>;
    usual: Callers;
    excess: Callers;
  }
> = {
  '30 tenants with 30 orders of 1 MB each at once': {
    usual: largeOrders(4),
    excess: largeOrders(900),
  },
  '10 connections that ask for 100 pages of 3 MB and read none': {
    prepare(url, apiKeys) {
      const shots = many(3, () => single(apiKeys[2], megabyte));
      return load(url, 1, 60, () => shots.pop());
    },
    usual: orders(64),
    excess: (url, apiKeys) => [
      ...orders(64)(url, apiKeys),
      ...many(10, (n) => neverReads(url, apiKeys[2], 1000 * n)),
    ],
  },
  '2,500 busy connections': { usual: orders(64), excess: orders(2500) },
  '32 connections that send batches': { usual: batches(4), excess: batches(32) },
};

const PROBER = `
  const { parentPort, workerData } = require('node:worker_threads');
  setInterval(() => {
    const sentAt = performance.now();
    require('node:http').get(workerData, { agent: false }, () => parentPort.postMessage(performance.now() - sentAt));
  }, 250);`;

/** Runs callers for `seconds`, and probes the instance's liveness meanwhile. */
export async function underLoad(
  { url, child }: { url: string; child: ChildProcess },
  callers: Caller[],
  seconds: number,
) {
  const statuses = new Map<number | string, number>();
  const result = { perSecond: 0, slowestAnswerMs: 0, peakMiB: 0 };
  const tally: Tally = {
    going: true,
    note(status, count, ms) {
      statuses.set(status, (statuses.get(status) ?? 0) + 1);
      result.slowestAnswerMs = Math.max(result.slowestAnswerMs, ms);
      if (tally.going) result.perSecond += count / seconds;
    },
  };
  // In a thread of its own, so that it does not wait for the callers' event loop.
  const prober = new Worker(PROBER, { eval: true, workerData: `${url}/health/live` });
  const probes: number[] = [];
  prober.on('message', (ms) => probes.push(ms));
  const watch = setInterval(
    () => (result.peakMiB = Math.max(result.peakMiB, residentMiB(child))),
    2000,
  );
  await once(prober, 'message');
  setTimeout(() => (tally.going = false), seconds * 1000);
  await Promise.all(callers.map((caller) => caller(tally)));
  clearInterval(watch);
  await prober.terminate();
  return {
    ...result,
    slowestProbeMs: Math.max(...probes),
    statuses: [...statuses].map(([status, count]) => `${count} × ${status}`).join(', '),
  };
}
