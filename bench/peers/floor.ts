// For scale: bare node:http and one SQL statement. It authenticates, checks and prices nothing.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import pg from 'pg';
import { v7 as uuid } from 'uuid';

const pool = new pg.Pool({
  connectionString: process.env['DATABASE_URL'],
  max: 10,
  idleTimeoutMillis: 60_000,
});
const tenantId = uuid();
const INSERT = `
  INSERT INTO orders (tenant_id, id, idempotency_key, fingerprint, status, currency, total, lines, details, bytes, created_at)
  VALUES ($1, $2, $3, '', 'received', 'GBP', 0, $4, '{}', 0, now())`;

createServer((request, response) => {
  const id = uuid();
  text(request)
    .then((body) =>
      pool.query({
        name: 'insert',
        text: INSERT,
        values: [tenantId, id, request.headers['idempotency-key'], body],
      }),
    )
    .then(
      () => response.writeHead(201).end(JSON.stringify({ id })),
      () => response.writeHead(500).end(),
    );
}).listen(Number(process.env['PORT']), '127.0.0.1');
