// The parts of bench:scale that go through the command line.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAIN, residentMiB } from '../test/support/processes.js';
import { load } from './load.js';
import { batch, single } from './orders.js';
import { apiKey, other, rig, show, small, start, tenant, timed } from './stand.js';

/** Runs a command that must succeed, and gives its time, its peak memory and the file with its output. */
export async function measure(args: string[], env: object) {
  const file = join(rig.folder, 'output');
  const output = openSync(file, 'w');
  const options = { env: { ...env }, cwd: rig.folder };
  const child = spawn(process.execPath, [MAIN, ...args], {
    ...options,
    stdio: ['ignore', output, 'inherit'],
  });
  closeSync(output);
  let peakMiB = 0;
  const watch = setInterval(() => (peakMiB = Math.max(peakMiB, residentMiB(child))), 500);
  const seconds = await timed(() => once(child, 'close'));
  clearInterval(watch);
  if (child.exitCode !== 0) throw new Error(`order-once ${args[0]} failed`);
  return { seconds, peakMiB, file };
}

const ORDERS = 200_000;

const FORMATS = {
  jsonl: { header: '', text: (json: string) => json },
  csv: {
    header:
      'externalId,currency,customer.name,customer.email,shippingAddress.line1,shippingAddress.city,shippingAddress.country,line.sku,line.name,line.quantity,line.unitPrice',
    text: (json: string) => {
      const { externalId, currency, customer, shippingAddress, lines } = JSON.parse(json);
      const own = [
        externalId,
        currency,
        ...Object.values(customer),
        ...Object.values(shippingAddress),
      ];
      return lines.map((line) => [...own, ...Object.values(line)].join()).join('\n');
    },
  },
};

async function importRate(format: keyof typeof FORMATS) {
  const { url, child } = await start(`import-${format}`);
  const [file, { header, text }] = [join(rig.folder, `orders.${format}`), FORMATS[format]];
  writeFileSync(
    file,
    [header, ...Array.from({ length: ORDERS }, () => text(small(randomUUID())))].join('\n'),
  );
  const run = await measure(['import', file, '--url', url, '--json'], {
    ORDER_ONCE_API_KEY: apiKey,
  });
  if (JSON.parse(readFileSync(run.file, 'utf8')).created !== ORDERS)
    throw new Error('Orders are missing');
  const rate = ORDERS / run.seconds;
  show(`importing 200,000 orders as ${format}`, rate, 'a second');
  show(
    '  over the batch workload after it',
    rate / (await load(url, 4, 5, () => batch(apiKey, small))).perSecond,
    '×',
  );
  show('  peak resident memory', run.peakMiB, 'MiB');
  child.kill();
  return rate;
}

export async function importing() {
  const json = await importRate('jsonl');
  show('CSV over JSON', (await importRate('csv')) / json, '×');
}

export async function exporting(url: string, orders: number) {
  for (const flags of [
    ['--time-zone', 'Europe/Berlin'],
    ['--rows', 'lines'],
    ['--format', 'jsonl'],
  ]) {
    const { seconds, peakMiB } = await measure(['export', '--url', url, ...flags], {
      ORDER_ONCE_API_KEY: apiKey,
    });
    show(`export ${flags.join(' ')}`, orders / seconds, 'orders a second');
    show('  peak resident memory', peakMiB, 'MiB');
  }
}

/** A neighbour orders all the while, and the run fails if one of its orders does. */
export async function erasing(url: string, env: object) {
  const commands = {
    'redact --created-before': ['redact', tenant, '--created-before', new Date().toISOString()],
    'tenant delete': ['tenant', 'delete', tenant, '--yes'],
  };
  for (const [name, args] of Object.entries(commands)) {
    let running = true;
    const orders = load(url, 1, 1800, () => (running ? single(other.apiKey, small) : undefined));
    const { seconds, peakMiB } = await measure(args, env).finally(() => (running = false));
    show(`${name}, of them all`, seconds, 's');
    show('  peak resident memory', peakMiB, 'MiB');
    show("  p99 of a neighbour's orders, none failed", (await orders).p99Ms, 'ms');
  }
}
