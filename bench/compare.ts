// npm run bench: order-once against its peers, in one run. docs/performance.md has the method.
import { Command } from 'commander';
import getPort from 'get-port';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { closers, MAIN } from '../test/support/processes.js';
import { startRig } from '../test/support/rig.js';
import { drawChart } from './chart.js';
import { load, median, type Round, type Shot } from './load.js';
import { batch, cycle, sampleOrders, single } from './orders.js';

const options = new Command('npm run bench --')
  .option('--json', 'print the results as JSON')
  .option('--orders <file>', 'add a workload from a JSON Lines file of orders')
  .option('--only <names>', 'run these workloads, with commas between them')
  .option('--rounds <n>', 'measured rounds of each', Number, 5)
  .option('--seconds <s>', 'length of a round', Number, 2)
  .option('--chart <file>', 'draw the results as SVG')
  .parse()
  .opts();

const OURS = 'order-once';
const PEERS = ['node-idempotency', 'hand-written'];
const FOR_SCALE = ['unprotected', 'floor'];

interface Workload {
  connections: number;
  goal: number;
  next: (connection: number) => Shot;
  /** What the peers are sent instead, and over how many connections. */
  peers?: Workload;
  /** Sent once beforehand. The rounds must then add no order. */
  saved?: Shot[];
}

const rig = await startRig(64);
try {
  const { apiKey } = rig.tenants[0];
  const [small, large] = [sampleOrders(3), sampleOrders(200)];
  const saved = Array.from({ length: 2000 }, () => single(apiKey, small));
  const create = { connections: 64, goal: 3, next: () => single(apiKey, small) };
  let turn = 0;
  const workloads: Record<string, Workload> = {
    create,
    large: { connections: 16, goal: 2, next: () => single(apiKey, large) },
    replay: { connections: 64, goal: 1.5, saved, next: () => saved[turn++ % saved.length] },
    batch: { connections: 4, goal: 6, next: () => batch(apiKey, small), peers: create },
    lone: { ...create, connections: 1, goal: 1.2 },
    tenants: { connections: 64, goal: 1.2, next: (n) => single(rig.tenants[n].apiKey, small) },
  };
  if (options.orders) {
    const lines = new TextDecoder().decode(readFileSync(options.orders)).split('\n');
    const orders = cycle(
      lines
        .filter((line) => line.trim())
        .map((line) => JSON.parse(line))
        .map((line) => line.order ?? line),
    );
    workloads.orders = { connections: 64, goal: 1, next: () => single(apiKey, orders) };
  }

  const contenders = await startContenders();
  const results = {};
  for (const name of options.only?.split(',') ?? Object.keys(workloads)) {
    if (!workloads[name]) throw new Error(`The workloads are ${Object.keys(workloads).join(', ')}`);
    results[name] = await compare(name, workloads[name], contenders);
  }
  if (options.chart) writeFileSync(options.chart, drawChart(results, [OURS, ...PEERS]));
  if (options.json) console.log(JSON.stringify({ machine: rig.machine, workloads: results }));
  else printTable(results);
} finally {
  await rig.stop();
}

async function startContenders() {
  const port = await getPort();
  // Redis as it comes, less its snapshots: nothing of its keys is made durable.
  const redis = spawn('redis-server', ['--bind', '127.0.0.1', '--port', `${port}`, '--save', ''], {
    stdio: 'ignore',
  });
  closers.push(() => redis.kill());
  await once(redis, 'spawn').catch(() => {
    throw new Error('The benchmark needs redis-server on the PATH');
  });

  const contenders = [];
  for (const name of [OURS, ...PEERS, ...FOR_SCALE]) {
    const database = await rig.database(name);
    const env = { DATABASE_URL: database.url, REDIS_URL: `redis://127.0.0.1:${port}` };
    const { url } = await rig.serve(
      env,
      name === OURS ? [MAIN, 'serve'] : [resolve(`bench/dist/${name}.js`)],
    );
    const count = async () => (await database.sql('SELECT count(*)::int FROM orders'))[0].count;
    const empty = () => database.sql('TRUNCATE orders, events, idempotency_keys; CHECKPOINT');
    contenders.push({ name, url, count, empty, rounds: [] as Round[] });
  }
  return contenders;
}

async function compare(
  name: string,
  workload: Workload,
  all: Awaited<ReturnType<typeof startContenders>>,
) {
  const withScale = !workload.saved && !workload.peers;
  const contenders = all.filter((each) => withScale || !FOR_SCALE.includes(each.name));
  // Otherwise whoever was faster before would start on larger tables.
  for (const contender of all) await contender.empty();
  for (const contender of contenders) {
    const unsent = [...(workload.saved ?? [])];
    await load(contender.url, 16, 60, () => unsent.pop());
    contender.rounds = [];
  }

  // Round 0 warms up. Who goes first changes with every round.
  for (let round = 0; round <= options.rounds; round++) {
    console.error(`${name}: ${round ? `round ${round} of ${options.rounds}` : 'warming up'}`);
    for (const at of contenders.keys()) {
      const contender = contenders[(at + round) % contenders.length];
      const { connections, next } = (contender.name !== OURS && workload.peers) || workload;
      const before = await contender.count();
      const result = await load(
        contender.url,
        connections,
        options.seconds * (round ? 1 : 2),
        next,
      );
      const added = (await contender.count()) - before;
      if (added !== (workload.saved ? 0 : result.orders)) {
        throw new Error(
          `${contender.name} answered for ${result.orders} orders, and stored ${added}`,
        );
      }
      if (round > 0) contender.rounds.push(result);
    }
  }

  const figures = Object.fromEntries(
    contenders.map(({ name: who, rounds }) => [
      who,
      {
        perSecond: Math.round(median(rounds.map((each) => each.perSecond))),
        p99Ms: Number(median(rounds.map((each) => each.p99Ms)).toFixed(1)),
        rounds: rounds.map((each) => Math.round(each.perSecond)),
      },
    ]),
  );
  const ratio = figures[OURS].perSecond / Math.max(...PEERS.map((peer) => figures[peer].perSecond));
  return { ratio: Number(ratio.toFixed(2)), goal: workload.goal, contenders: figures };
}

function printTable(results: Record<string, Awaited<ReturnType<typeof compare>>>) {
  const rows = Object.entries(results).map(([name, { ratio, goal, contenders }]) => {
    const cells = Object.entries(contenders).map(([who, { perSecond, p99Ms }]) => [
      who,
      `${perSecond} (${p99Ms})`,
    ]);
    return [name, { ratio, goal, ...Object.fromEntries(cells) }];
  });
  console.log(`Orders a second (p99 in ms), on ${rig.machine}`);
  console.table(Object.fromEntries(rows));
}
