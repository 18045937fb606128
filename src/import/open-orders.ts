import { readLines, type RawLine } from './read-lines.js';
import { readValues } from './read-values.js';

export interface Orders {
  /** What a result's number counts. */
  unit: 'line' | 'order';
  entries: AsyncIterable<RawLine>;
}

const HEAD_BYTES = 64 * 1024;

/** Tells JSON Lines from an array by the start of the file, and throws for what is neither. */
export async function openOrders(stream: AsyncIterableIterator<Buffer>): Promise<Orders> {
  const first: Buffer[] = [];
  for (let size = 0, next; size < HEAD_BYTES && !(next = await stream.next()).done;) {
    first.push(next.value);
    size += next.value.length;
  }
  const head = Buffer.concat(first)
    .toString('latin1')
    .replace(/^\xef\xbb\xbf/, '');
  async function* chunks(): AsyncGenerator<Buffer> {
    yield Buffer.from(head, 'latin1');
    yield* stream;
  }

  if (/^(\xff\xfe|\xfe\xff|\0[^\0]\0|[^\0]\0[^\0]\0)/.test(head)) {
    throw new Error('The file is UTF-16; save it as UTF-8');
  }
  if (/^\s*(\[|\{[ \t]*[\r\n])/.test(head)) return { unit: 'order', entries: readValues(chunks()) };
  // One bad line stops no other, the first included.
  if (!head.trim() || /^[ \t]*\{/m.test(head))
    return { unit: 'line', entries: readLines(chunks()) };
  throw new Error(
    'The file is not JSON (CSV, perhaps). It must be JSON Lines, or one JSON array of orders',
  );
}
