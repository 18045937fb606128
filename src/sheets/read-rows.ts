// A CSV file as rows of text.
import { CsvError, parse, type Options } from 'csv-parse';
import { parse as parseAll } from 'csv-parse/sync';
import type { FileHandle } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { plainName } from './fields.js';

export interface Row {
  /** As a spreadsheet counts it: from 1, and once for a cell of several lines. */
  number: number;
  cells: string[];
}

export interface Layout {
  /** With none, the file is UTF-8, and bytes that are not come as U+FFFD, so that their cell can be named. */
  encoding: string | undefined;
  delimiter: string;
  header: Row;
}

const MAX_ROW_BYTES = 2 ** 20;
const MAX_TITLE_ROWS = 100;
const DELIMITERS = [',', ';', '\t'];
const CSV: Options = {
  record_delimiter: ['\r\n', '\n', '\r'],
  relax_column_count: true,
  max_record_size: MAX_ROW_BYTES,
};

export const NOT_UTF8: string =
  'is not UTF-8; save the file as "CSV UTF-8", or give --encoding, such as windows-1252';

/** The header is the first row that has the column `idColumn`, and the delimiter is the one that shows it. */
export function findLayout(head: Buffer, idColumn: string, encoding: string | undefined): Layout {
  const text = new TextDecoder(encoding).decode(head, { stream: true });
  const stated = /^"?sep=(.)/i.exec(text)?.[1];
  const [layout] = (stated ? [stated] : DELIMITERS)
    .flatMap((delimiter) => {
      const lenient = {
        delimiter,
        relax_quotes: true,
        skip_records_with_error: true,
        to: MAX_TITLE_ROWS,
      };
      const rows = parseAll(text, { ...CSV, ...lenient });
      const at = rows.findIndex((cells) =>
        cells.some((cell) => plainName(cell) === plainName(idColumn)),
      );
      return at < 0
        ? []
        : { encoding, delimiter, header: { number: at + 1, cells: rows[at] as string[] } };
    })
    .toSorted((a, b) => b.header.cells.length - a.header.cells.length);
  if (layout) return layout;
  if (/[\0\uFFFD]/.test(text.slice(0, 1000))) throw new Error(`The file ${NOT_UTF8} or utf-16`);
  throw new Error(
    `The file has no column "${idColumn}" in its first ${MAX_TITLE_ROWS} rows, between commas, semicolons or tabs. With --map, another column can be the externalId`,
  );
}

/** The rows below the header, some at a time. */
export async function* readRows(
  file: FileHandle,
  { encoding, delimiter, header }: Layout,
  onRead?: (bytes: number) => void,
): AsyncGenerator<Row[]> {
  const decoder = new TextDecoder(encoding, { fatal: encoding !== undefined });
  async function* decode(): AsyncGenerator<string> {
    for await (const chunk of file.createReadStream({ start: 0, autoClose: false })) {
      onRead?.((chunk as Buffer).length);
      yield decoder.decode(chunk as Buffer, { stream: true });
    }
    yield decoder.decode();
  }
  const parser = parse({ ...CSV, delimiter });
  pipeline(decode, parser, () => undefined);
  let number = 0;
  try {
    for await (const first of parser) {
      const rows: Row[] = [];
      for (let cells: unknown = first; cells; cells = parser.read()) {
        if (++number > header.number) rows.push({ number, cells: cells as string[] });
      }
      yield rows;
    }
  } catch (error) {
    throw explain(error, parser.info.records + 1, decoder.encoding);
  }
}

/** The parser's own message would quote the cell, which may hold personal data. */
function explain(error: unknown, row: number, encoding: string): unknown {
  if ((error as NodeJS.ErrnoException).code === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
    return new Error(`The file is not ${encoding}; check --encoding`);
  }
  if (!(error instanceof CsvError)) return error;
  const place = `Row ${row}, column ${Number(error['index']) + 1}`;
  if (error.code === 'CSV_MAX_RECORD_SIZE')
    return new Error(`${place} is over 1 MiB long, or has a quote that is never closed`);
  return new Error(
    `${place} has a stray quote. A cell with a quote in it goes in quotes, with its own doubled`,
  );
}
