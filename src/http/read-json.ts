import { endsBy } from '../core/deadline.js';
import { Problem } from '../problems/problem.js';
import { checkJsonShape } from './json-shape.js';
import { repeatedName } from './repeated-name.js';
import type { Request } from './request.js';

export const MAX_BODY_BYTES = 2 * 2 ** 20;

// Ordinary bodies are not counted, so that a tenant's own slow uploads cannot crowd them out.
const UNCOUNTED_BYTES = 64 * 1024;
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** A request's JSON; no body is `{}`. `admit` is asked before more of it is held in memory. */
export async function readJson(
  request: Request,
  maxBytes: number,
  admit: (bytes: number) => boolean,
): Promise<unknown> {
  return parse(request, await receive(request, maxBytes, admit), maxBytes);
}

export function tooLarge(maxBytes: number): Problem {
  return new Problem('PAYLOAD_TOO_LARGE', `The body is larger than ${maxBytes / 2 ** 20} MiB.`);
}

async function receive(
  request: Request,
  maxBytes: number,
  admit: (bytes: number) => boolean,
): Promise<Buffer> {
  if (Number(request.headers['content-length']) > maxBytes) throw tooLarge(maxBytes);
  const chunks: Buffer[] = [];
  let size = 0;

  const ended = new Promise<Buffer>((resolve, reject) => {
    const cutOff = (): void => reject(new Problem('MALFORMED_REQUEST', 'The body was cut off.'));
    if (request.destroyed) return cutOff();
    request.on('error', cutOff).on('end', () => resolve(Buffer.concat(chunks)));
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > maxBytes) return reject(tooLarge(maxBytes));
      if (size <= UNCOUNTED_BYTES || admit(chunk.length)) chunks.push(chunk);
      else reject(new Problem('TOO_MANY_REQUESTS', 'This tenant has too much input under way.'));
    });
  });
  try {
    if (await endsBy(request.deadline, ended)) return await ended;
    request.res.setHeader('Connection', 'close');
    throw Problem.unavailable('The body did not arrive in time.');
  } finally {
    // What is left of a refused body flows on unread.
    request.removeAllListeners('data');
    chunks.length = 0;
  }
}

function parse({ headers }: Request, bytes: Buffer, maxBytes: number): unknown {
  if (bytes.length === 0) return {};
  const { 'content-type': type = '', 'content-encoding': encoding = 'identity' } = headers;
  if (!/^application\/json\s*(;|$)/i.test(type) || encoding.toLowerCase() !== 'identity') {
    throw new Problem(
      'UNSUPPORTED_MEDIA_TYPE',
      'Send Content-Type: application/json, uncompressed.',
    );
  }
  checkJsonShape(bytes, maxBytes);
  let json: string;
  let value: unknown;
  try {
    json = utf8.decode(bytes);
    value = JSON.parse(json);
  } catch (error) {
    const reason = error instanceof SyntaxError ? `JSON: ${error.message}` : 'UTF-8';
    throw new Problem('MALFORMED_REQUEST', `The body is not valid ${reason}.`);
  }
  const pointer = repeatedName(json, value);
  if (pointer) throw Problem.invalid([{ pointer, message: 'occurs twice' }]);
  return value;
}
