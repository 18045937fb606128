import type { Intent, OrderOnceClient } from '../client/index.js';
import { parseLine, type Item, type LineResult } from './parse-line.js';
import type { RawLine } from './read-lines.js';

const BATCH_LINES = 100;
// Well under the service's limit, so that a batch gets up a slow link within one attempt.
const BATCH_BYTES = 512 * 1024;
const BATCHES_AT_ONCE = 4;

type Batch = (Item | LineResult)[];

const isItem = (entry: Item | LineResult): entry is Item => 'key' in entry;

/** Sends the lines and yields what became of each, in their order. It holds a few batches at most. */
export async function* importOrders(
  lines: AsyncIterable<RawLine>,
  client: OrderOnceClient,
): AsyncGenerator<LineResult> {
  const underWay: { names: Set<string>; results: Promise<LineResult[]> }[] = [];
  // Set once the service is out of reach or turns the API key down. Later lines would fare no better.
  let halted = false;

  const send = async (batch: Batch): Promise<LineResult[]> => {
    const intents = halted ? [] : await client.createOrders(batch.filter(isItem));
    const results = batch.map((entry) =>
      isItem(entry) ? resultOf(entry, intents.shift()) : entry,
    );
    const sent = results.filter((_, at) => isItem(batch[at] as Item));
    halted ||= sent.length > 0 && sent.every(({ state }) => state === 'unresolved');
    return results;
  };

  for await (const batch of inBatches(lines)) {
    const names = batch.filter(isItem).flatMap(({ key, externalId }) => [key, externalId ?? key]);
    // Of two lines with one key or externalId the earlier must win, so they never race.
    const mustWait = (): boolean =>
      underWay.length >= BATCHES_AT_ONCE ||
      underWay.some((each) => names.some((n) => each.names.has(n)));
    while (mustWait()) yield* (await underWay.shift()?.results) ?? [];
    underWay.push({ names: new Set(names), results: send(batch) });
  }
  for (const { results } of underWay) yield* await results;
}

async function* inBatches(lines: AsyncIterable<RawLine>): AsyncGenerator<Batch> {
  let batch: Batch = [];
  let bytes = 0;
  for await (const line of lines) {
    const entry = parseLine(line);
    if (!entry) continue;
    batch.push(entry);
    bytes += line.bytes?.length ?? 0;
    if (batch.length < BATCH_LINES && bytes < BATCH_BYTES) continue;
    yield batch;
    batch = [];
    bytes = 0;
  }
  if (batch.length > 0) yield batch;
}

function resultOf({ line }: Item, intent: Intent | undefined): LineResult {
  if (!intent) {
    return {
      line,
      state: 'unresolved',
      code: 'NOT_SENT',
      detail: 'Earlier lines did not get through.',
    };
  }
  const { state, status, replayed, problem } = intent;
  if (state === 'completed')
    return { line, state: status === 201 && !replayed ? 'created' : 'existing' };
  // An earlier run may have sent this line, so only the service's verdict on it is a rejection.
  const rejected =
    state === 'rejected' &&
    (status === 413 || (problem && ![401, 403, 404].includes(problem.status)));
  return {
    line,
    state: rejected ? 'rejected' : 'unresolved',
    code: problem?.code ?? (status ? `HTTP_${status}` : 'NO_ANSWER'),
    detail: problem?.detail ?? 'No answer came from the service itself; check --url.',
    errors: problem?.errors,
  };
}
