// npm run bench: order-once against its peers, in one run. docs/performance.md has the method.
import { Command } from 'commander';
import { writeFileSync } from 'node:fs';
import { startRig } from '../test/support/rig.js';
import { drawChart } from './chart.js';
import { startContenders, type Contender, type Name } from './contenders.js';
import { load, median, type Round } from './load.js';
import { makeWorkloads, type Workload } from './workloads.js';

const options = new Command('npm run bench --')
  .option('--json', 'print the results as JSON')
  .option('--orders <file>', 'add a workload from a JSON Lines file of orders')
  .option('--only <names>', 'run these workloads, with commas between them')
  .option('--rounds <n>', 'measured rounds of each', Number, 5)
  .option('--seconds <s>', 'length of a round', Number, 2)
  .option('--chart <file>', 'draw the results as SVG')
  .parse()
  .opts();

const PEERS: Name[] = ['node-idempotency', 'hand-written'];

const warm = new Set<Contender>();

const rig = await startRig(64);
try {
  const workloads = makeWorkloads(rig, options.orders);
  const contenderOf = await startContenders(rig);
  const results = {};
  for (const name of options.only?.split(',') ?? Object.keys(workloads)) {
    if (!workloads[name]) throw new Error(`The workloads are ${Object.keys(workloads).join(', ')}`);
    const { ours = 'order-once', forScale = [], delayMs } = workloads[name];
    const contenders: Contender[] = [];
    for (const each of [ours, ...PEERS, ...forScale]) {
      contenders.push(await contenderOf(each, delayMs));
    }
    results[name] = await compare(name, workloads[name], contenders);
  }
  if (options.chart) writeFileSync(options.chart, drawChart(results, ['order-once', ...PEERS]));
  if (options.json) console.log(JSON.stringify({ machine: rig.machine, workloads: results }));
  else printTable(results);
} finally {
  await rig.stop();
}

/** The first of `contenders` is ours. */
async function compare(name: string, workload: Workload, contenders: Contender[]) {
  for (const contender of contenders) {
    // Otherwise whoever was faster before would start on larger tables.
    await contender.sql('TRUNCATE orders, events, idempotency_keys; CHECKPOINT');
    await workload.prepare?.(contender);
  }

  // Round 0 warms up, and for longer if the program is new: its rate rises for some ten seconds. Who goes first changes with every round.
  const rounds = contenders.map((): Round[] => []);
  for (let round = 0; round <= options.rounds; round++) {
    console.error(`${name}: ${round ? `round ${round} of ${options.rounds}` : 'warming up'}`);
    for (const turn of contenders.keys()) {
      const at = (turn + round) % contenders.length;
      const warmUp = warm.has(contenders[at]) ? options.seconds : 12;
      const result = await runRound(workload, contenders[at], round ? options.seconds : warmUp);
      warm.add(contenders[at]);
      if (round > 0) rounds[at].push(result);
    }
  }

  const figures = Object.fromEntries(
    contenders.map(({ name: who }, at) => [
      who,
      {
        perSecond: Math.round(median(rounds[at].map((each) => each.perSecond))),
        p99Ms: Number(median(rounds[at].map((each) => each.p99Ms)).toFixed(1)),
        rounds: rounds[at].map((each) => Math.round(each.perSecond)),
      },
    ]),
  );
  const fasterPeer = Math.max(...PEERS.map((peer) => figures[peer].perSecond));
  const ratio = figures[contenders[0].name].perSecond / fasterPeer;
  return { ratio: Number(ratio.toFixed(2)), goal: workload.goal, contenders: figures };
}

async function runRound(workload: Workload, contender: Contender, seconds: number) {
  const { name, url, sql } = contender;
  const { connections, round } = (PEERS.includes(name) && workload.peers) || workload;
  const next = await round(contender, seconds);
  const count = async () =>
    (
      await sql(
        `SELECT count(*)::int FROM orders WHERE status = '${workload.status ?? 'received'}'`,
      )
    )[0].count;
  const before = await count();
  const result = await load(url, connections, seconds, next);
  const added = (await count()) - before;
  if (added !== (workload.writes ? result.orders : 0)) {
    throw new Error(`${name} answered for ${result.orders} orders, and stored ${added}`);
  }
  return result;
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
