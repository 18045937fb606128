// npm run bench:scale: order-once against itself, on large data and on its other paths.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { cliJson, residentMiB } from '../test/support/processes.js';
import { DELIVERY_PARTS } from './deliveries.js';
import { erasing, exporting, importing } from './files.js';
import { GIVE_ORDERS_A_PAST, timeFilters } from './filters.js';
import { flood } from './flood.js';
import { load, type Shot } from './load.js';
import { OVERLOADS, underLoad } from './overload.js';
import { batch, findableOrders, headersOf, sampleOrders, single } from './orders.js';
import { apiKey, ratio, rig, show, small, start, timed } from './stand.js';

const parts = {
  async sizes() {
    const { url } = await start('sizes');
    const cost = async (lines: number) => {
      const make = sampleOrders(lines, 10);
      await load(url, 1, 2, () => single(apiKey, make));
      return (await load(url, 1, 3, () => single(apiKey, make))).p50Ms;
    };
    for (const lines of [3, 200, 2000])
      show(`one order of ${lines} lines`, await cost(lines), 'ms');
  },

  async tokens() {
    const { url, create } = await start('tokens');
    const byToken = async () => {
      const shots: Shot[] = [];
      const issue = async () => {
        while (shots.length < 6000) {
          const shot = single(apiKey, small);
          const body = `{"idempotencyKey":"${shot.headers['idempotency-key']}","order":${String(shot.body)}}`;
          const answer = await fetch(`${url}/order-tokens`, {
            method: 'POST',
            headers: headersOf(apiKey),
            body,
          });
          shots.push({
            ...shot,
            headers: { ...shot.headers, ...headersOf((await answer.json()).token) },
          });
        }
      };
      await Promise.all(Array.from({ length: 16 }, issue));
      return load(url, 64, 2, () => shots.pop());
    };
    show('create by token, over by API key', await ratio(byToken, create), '×');
  },

  ...DELIVERY_PARTS,

  import: importing,

  async million() {
    const service = await start('million');
    const { url, env, sql, get, create } = service;
    let left = 10_000;
    await load(url, 4, 900, () => (left-- > 0 ? batch(apiKey, findableOrders) : undefined));
    await sql('VACUUM ANALYZE');
    await sql('CHECKPOINT');
    const [{ bytes }] = await sql('SELECT pg_database_size(current_database()) AS bytes');
    show('disk for a million orders, with their events and keys', bytes / 2 ** 30, 'GiB');
    await sql(GIVE_ORDERS_A_PAST, [rig.tenants[0].id]);
    await sql('VACUUM ANALYZE');
    await timeFilters(service);
    await exporting(
      url,
      (await sql('SELECT count(*)::int FROM orders WHERE tenant_id = $1', [rig.tenants[0].id]))[0]
        .count,
    );
    const empty = await start('empty');
    show('create on a million orders, over on none', await ratio(create, empty.create), '×');

    const rows = await sql(
      `SELECT id, external_id, created_at FROM orders TABLESAMPLE SYSTEM (1) WHERE tenant_id = $1 AND status = 'received' AND details ? 'placedAt'`,
      [rig.tenants[0].id],
    );
    const any = () => rows[Math.floor(Math.random() * rows.length)];
    const cancels = rows
      .slice(0, 200)
      .map(({ id }) => ({ ...single(apiKey, () => '{}'), path: `/orders/${id}/cancel` }));
    show('POST /orders/{id}/cancel', (await load(url, 1, 10, () => cancels.pop())).p50Ms, 'ms');
    for (const [verb, body] of Object.entries({
      amend: (externalId: string) => `{"expectedVersion":1,"order":${small(externalId)}}`,
      acknowledge: () => '{"version":2,"outcome":"accepted"}',
    })) {
      const shots = rows.slice(200, 400).map(({ id, external_id }) => ({
        ...single(apiKey, body, external_id),
        path: `/orders/${id}/${verb}`,
      }));
      show(`POST /orders/{id}/${verb}`, (await load(url, 1, 10, () => shots.pop())).p50Ms, 'ms');
    }
    const reads = {
      '/orders/{id}': () => `/orders/${any().id}`,
      '/orders': () => '/orders',
      '/orders?limit=1000': () => '/orders?limit=1000',
      '/orders/{id}/events': () => `/orders/${any().id}/events`,
      '/orders?cursor, at any depth': () => `/orders?cursor=${any().id}`,
      '/operations/create_order?key': () => `/operations/create_order?key=${any().external_id}`,
    };
    for (const [name, path] of Object.entries(reads)) {
      show(
        `GET ${name}`,
        (await load(url, 1, 2, () => ({ path: path(), headers: headersOf(apiKey) }))).p50Ms,
        'ms',
      );
    }

    let [page, events] = [{ cursor: '', hasMore: true, events: [] }, 0];
    const nextPage = async () => (page = await get(`/events?limit=1000&cursor=${page.cursor}`));
    show('first 1,000 events of a backlog of a million', 1000 * (await timed(nextPage)), 'ms');
    const draining = await timed(async () => {
      while (page.hasMore) events += (await nextPage()).events.length;
    });
    show('reading the rest of that backlog', events / draining, 'a second');

    await sql(`UPDATE idempotency_keys SET expires_at = expires_at - interval '8 days'`);
    await sql('VACUUM ANALYZE idempotency_keys');
    let [deleted, purging] = [0, true];
    const orders = load(url, 16, 300, () => (purging ? single(apiKey, small) : undefined));
    await sleep(500);
    const seconds = await timed(async () => ({ deleted } = await cliJson(['purge'], env)));
    purging = false;
    show(`purging ${deleted.toLocaleString('en')} keys under load`, deleted / seconds, 'a second');
    show('  orders meanwhile, none failed', (await orders).perSecond, 'a second');
    await erasing(url, env);
  },

  async overload() {
    const apiKeys = rig.tenants.map((each) => each.apiKey);
    for (const [at, [name, { prepare, usual, excess }]] of Object.entries(OVERLOADS).entries()) {
      if (process.argv[3] && process.argv[3] !== `${at + 1}`) continue;
      const service = await start(`overload-${at}`, ['--max-old-space-size=512']);
      await prepare?.(service.url, apiKeys);
      const best = await underLoad(service, usual(service.url, apiKeys), 8);
      const worst = await underLoad(service, excess(service.url, apiKeys), 20);
      const later = await underLoad(service, usual(service.url, apiKeys), 8);
      console.log(`${name}: ${worst.statuses}`);
      show(
        '  successes, over the best rate',
        worst.perSecond / Math.max(best.perSecond, later.perSecond),
        '×',
      );
      show('  straight afterwards, over before', later.perSecond / best.perSecond, '×');
      show('  slowest liveness probe, on a new connection', worst.slowestProbeMs, 'ms');
      show('  slowest answer', worst.slowestAnswerMs, 'ms');
      show('  peak resident memory', worst.peakMiB, 'MiB');
      service.child.kill('SIGTERM');
      await service.exited;
      const [{ count }] = await service.sql('SELECT count(*)::int FROM orders');
      const logged = execFileSync('grep', ['-c', '"outcome":"completed"', service.logFile]);
      show('  orders with no log line', count - Number(logged), '');
    }
  },

  async flood() {
    const { url, child } = await start('flood', ['--max-old-space-size=512']);
    let peak = 0;
    const watch = setInterval(() => (peak = Math.max(peak, residentMiB(child))), 500);
    const [refusals, orders] = await Promise.all([
      flood(url, apiKey, 15),
      load(url, 4, 15, () => single(apiKey, small)),
    ]);
    clearInterval(watch);
    for (const [kind, { count, statuses, p50Ms }] of refusals)
      show(`${kind}: ${count} got ${[...statuses].join(', ')}`, p50Ms, 'ms');
    show('  ordinary orders meanwhile, none failed', orders.p50Ms, 'ms');
    show('  their p99', orders.p99Ms, 'ms');
    show('  peak resident memory', peak, 'MiB');
  },
};

try {
  console.log(rig.machine);
  for (const name of process.argv[2]?.split(',') ?? Object.keys(parts)) await parts[name]();
} finally {
  await rig.stop();
}
