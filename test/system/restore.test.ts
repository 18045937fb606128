import { execFileSync } from 'node:child_process';
import { PrivatePostgres } from '../../dist/src/database/private/private-postgres.js';
import { scratchFolder } from '../support/processes.js';
import { outcome, useStack } from '../support/stack.js';

const stack = useStack();

test('after pg_dump and a restore into a new cluster, keys replay and the feed has no gap', async () => {
  const shop = stack.shop();
  const first = await shop.create('k');
  const ids = await shop.fill(5);
  const { cursor } = (await shop.get('/events', { limit: 1 })).body;
  const dump = execFileSync('pg_dump', [stack.database.directUrl]);
  await shop.create('after the backup');
  const future = (await shop.get('/events')).body.cursor;

  const cluster = await PrivatePostgres.use(scratchFolder());
  execFileSync('psql', ['--no-psqlrc', '--set=ON_ERROR_STOP=1', cluster.url], { input: dump });
  const service = await stack.serve({ DATABASE_URL: cluster.url });
  const restored = shop.at(service);
  expect((await restored.create('k')).text).toBe(first.text);
  ids.push(...(await restored.fill(2)));
  expect(
    (await restored.get('/events', { cursor })).body.events.map((event) => event.order.id),
  ).toEqual(ids);
  expect(outcome(await restored.get('/events', { cursor: future }))).toBe('410 CURSOR_INVALID');
  await service.kill();
  await cluster.release();
});
