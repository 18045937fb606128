import { SingleBar } from 'cli-progress';
import { open } from 'node:fs/promises';
import { OrderOnceClient, type IntentStore } from '../client/index.js';
import { readEnvironment } from '../config/settings.js';
import { importOrders } from '../import/import-orders.js';
import type { LineResult } from '../import/parse-line.js';
import { openOrders } from '../import/open-orders.js';
import { printable, type Format } from './output.js';
import { httpUrl } from './values.js';

type Counts = Record<LineResult['state'], number>;

/** Problems are written as they come, so that memory does not grow with them. */
interface Writer {
  problem: (result: LineResult) => string;
  end: (counts: Counts) => string;
}

// The file is the store: it holds every key and body, and a rerun resumes from it.
const NO_STORE: IntentStore = { save() {}, load: () => undefined, remove() {}, list: () => [] };

export async function run(path: string, options: Format & { url: string }): Promise<void> {
  const apiKey = readEnvironment()['ORDER_ONCE_API_KEY']?.trim();
  if (!apiKey) throw new Error("Set ORDER_ONCE_API_KEY to the tenant's API key");
  const client = new OrderOnceClient({ url: httpUrl(options.url), apiKey, store: NO_STORE });
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Cannot read ${path}: ${error.code}`);
  });
  const stats = await file.stat();
  if (stats.isDirectory()) throw new Error(`${path} is a folder, not a file`);

  const stream = file.createReadStream();
  const { unit, entries } = await openOrders(stream[Symbol.asyncIterator]());
  const writer = options.json ? jsonWriter() : textWriter(unit);
  const counts: Counts = { created: 0, existing: 0, rejected: 0, unresolved: 0 };
  const bar = new SingleBar({
    format: '{bar} {percentage}% read, {line} done',
    clearOnComplete: true,
    forceRedraw: true,
  });
  bar.start(stats.size, 0, { line: 0 });
  for await (const result of importOrders(entries, client)) {
    counts[result.state]++;
    if (result.line % 100 === 0) bar.update(stream.bytesRead, { line: result.line });
    if (result.code) await write(writer.problem(result));
  }
  bar.stop();
  await write(writer.end(counts));
  if (Object.values(counts).every((count) => count === 0))
    console.error('The file holds no orders.');

  if (counts.rejected + counts.unresolved > 0) {
    const advice = counts.unresolved > 0 ? '; run it again to resume' : '';
    throw new Error(`Some ${unit}s did not get in${advice}`);
  }
}

async function write(text: string): Promise<void> {
  if (!text) return;
  // The bar shares the terminal's last line.
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  await new Promise((written) => process.stdout.write(text, written));
}

function jsonWriter(): Writer {
  let before = '{"problems":[';
  return {
    problem(result) {
      const text = before + printable(JSON.stringify(result));
      before = ',';
      return text;
    },
    end: (counts) => `${before === ',' ? '' : before}],${JSON.stringify(counts).slice(1)}\n`,
  };
}

/** Neighbouring lines that are unresolved for one reason are given as a range. */
function textWriter(unit: string): Writer {
  let range: (LineResult & { last: number }) | undefined;
  const flush = (): string => {
    if (!range) return '';
    const { line, last, state, code, detail = '', errors, externalId } = range;
    const reason = errors?.map((error) => `${error.pointer} ${error.message}`).join('; ') ?? detail;
    const lines = last > line ? `${unit}s ${line} to ${last}` : `${unit} ${line}`;
    const name =
      externalId && last === line ? ` (externalId ${printable(externalId.slice(0, 128))})` : '';
    return `${lines}: ${state}, ${code}: ${printable(reason)}${name}\n`;
  };
  return {
    problem(result) {
      const continues =
        range?.state === 'unresolved' &&
        range.code === result.code &&
        range.last + 1 === result.line;
      const text = continues ? '' : flush();
      range = { ...(continues && range ? range : result), last: result.line };
      return text;
    },
    end: (counts) =>
      `${flush()}${Object.entries(counts)
        .map(([state, count]) => `${count} ${state}`)
        .join(', ')}\n`,
  };
}
