// A small ERP in memory. It knows two items, and knows nothing of order-once or of idempotency keys.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const ITEMS = ['MUG-1', 'PLATE-1'];
const TOKEN_SECONDS = 2;

/** Set `delayMs` on the result, and it takes that long before it books. */
export function createErp({ clientId, clientSecret }) {
  const tokens = new Map();
  const documents = [];

  function logIn({ authorization }) {
    if (authorization !== `Basic ${btoa(`${clientId}:${clientSecret}`)}`) {
      return [401, { error: 'invalid_client' }];
    }
    const token = randomUUID();
    tokens.set(`Bearer ${token}`, Date.now() + 1000 * TOKEN_SECONDS);
    return [200, { access_token: token, token_type: 'Bearer', expires_in: TOKEN_SECONDS }];
  }

  const withReference = (wanted) => documents.filter((each) => each.externalReference === wanted);

  async function handle(request) {
    const { method, headers } = request;
    const { pathname, searchParams } = new URL(request.url, 'http://erp');
    if (pathname === '/oauth/token') return logIn(headers);
    if (!(tokens.get(headers.authorization) > Date.now())) return [401, { error: 'invalid_token' }];
    if (method === 'GET') return [200, withReference(searchParams.get('externalReference'))];

    const sent = { ...(await json(request)), etag: `"${randomUUID()}"` };
    await sleep(erp.delayMs);
    const unknown = sent.items?.find(({ item }) => !ITEMS.includes(item));
    if (unknown) return [417, { message: `Item ${unknown.item} not found` }];
    if (method === 'POST') {
      if (withReference(sent.externalReference).length > 0) return [409, { message: 'Duplicate' }];
      documents.push({ ...sent, number: `SO-${5001 + documents.length}` });
      return [201, documents.at(-1)];
    }
    const document = documents.find(({ number }) => pathname === `/sales-orders/${number}`);
    if (!document || document.etag !== headers['if-match']) return [412, { message: 'Changed' }];
    return [200, Object.assign(document, sent)];
  }

  async function answer(request, response) {
    const [status, body] = await handle(request).catch(() => [400, { message: 'Bad request' }]);
    response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
  }
  const server = createServer((request, response) => void answer(request, response));
  const erp = { server, documents, delayMs: 0 };
  return erp;
}
