// npm run chaos: three instances, retrying callers, one fault after another, and then an audit.
import { Command } from 'commander';
import getPort from 'get-port';
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { residentMiB } from '../support/processes.js';
import { startProxy } from '../support/proxy.js';
import { startRig } from '../support/rig.js';
import { audit } from './audit.js';
import { startCallers } from './callers.js';
import { faultsOf, type Instance } from './faults.js';

const { seed, seconds } = new Command('npm run chaos --')
  .option('--seed <n>', 'fixes the order of the faults, though not their timing', Number, 1)
  .option('--seconds <s>', 'how long faults are made', Number, 60)
  .parse()
  .opts();
if (!(seconds > 0) || Number.isNaN(seed)) throw new Error('--seed and --seconds take numbers');

const RETENTION_SECONDS = 4;
// Longer than any wait that a fault can cause, and far shorter than a key that is stuck.
const GRACE_MS = 30_000;

function seeded(stream: string) {
  let n = 0;
  return () =>
    createHash('sha256').update(`${seed} ${stream} ${n++}`).digest().readUInt32BE() / 2 ** 32;
}

const rig = await startRig(3);
try {
  const { url, sql } = await rig.database('chaos');
  const instances = await Promise.all([0, 1, 2].map(() => startInstance(url)));
  const apiKeys = rig.tenants.map(({ apiKey }) => apiKey);
  const urls = instances.map(({ front }) => front.url);
  const { history, finish } = startCallers(
    urls,
    apiKeys,
    seeded('callers'),
    2500 * RETENTION_SECONDS,
  );

  const random = seeded('faults');
  const faults = Object.entries(faultsOf(instances, rig, sql, random));
  const memory: { at: number; each: number[] }[] = [];
  const startedAt = Date.now();
  const elapsed = () => (Date.now() - startedAt) / 1000;
  // Dealt like a deck of cards, so that a short run has every kind too.
  let deck: typeof faults = [];
  while (elapsed() < seconds) {
    await sleep(300 + random() * 1700);
    if (deck.length === 0) deck = [...faults];
    const [[name, fault]] = deck.splice(Math.floor(random() * deck.length), 1);
    memory.push({
      at: elapsed(),
      each: instances.map((instance) => residentMiB(instance.process.child)),
    });
    console.error(
      `${elapsed().toFixed(0).padStart(4)} s  ${`${history.intents.length}`.padStart(7)} intents  ${name}`,
    );
    await fault();
  }
  await finish(GRACE_MS);

  const findings = await audit(
    history,
    rig.tenants.map(({ id }) => id),
    sql,
  );
  const quarter = (n: number) => {
    const samples = memory
      .filter(({ at }) => Math.floor((4 * at) / seconds) === n)
      .map(({ each }) => each[0]);
    return Math.round(samples.reduce((sum, sample) => sum + sample, 0) / samples.length);
  };
  const table = {
    seed,
    seconds,
    faults: memory.length,
    intents: history.intents.length,
    'late retries': history.intents.filter(({ successes }) =>
      successes.some(({ status }) => status === 200),
    ).length,
    ...Object.fromEntries(
      [...history.outcomes].map(([name, count]) => [`attempts: ${name}`, count]),
    ),
    'MiB, peak of any instance': Math.round(Math.max(...memory.flatMap(({ each }) => each))),
    'MiB by quarter, first instance': [0, 1, 2, 3].map(quarter).join(' '),
    ...findings,
  };
  console.log(`\n${rig.machine}`);
  for (const [name, value] of Object.entries(table)) console.log(name.padEnd(36), String(value));
  if (Object.values(findings).some(Boolean)) process.exitCode = 1;
} finally {
  await rig.stop();
}

async function startInstance(databaseUrl: string): Promise<Instance> {
  const back = await startProxy(databaseUrl);
  const settings = {
    DATABASE_URL: back.url,
    PORT: await getPort(),
    IDEMPOTENCY_RETENTION_SECONDS: RETENTION_SECONDS,
    PURGE_CRON: '*/2 * * * * *',
  };
  const first = await rig.serve(settings);
  const instance = {
    process: first,
    back,
    front: await startProxy(first.url),
    restart: async () => void (instance.process = await rig.serve(settings)),
  };
  return instance;
}
