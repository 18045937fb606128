import { order, outcome, times, useStack, type Shop } from './support/stack.js';

const stack = useStack();

async function allPages(shop: Shop, query: object) {
  const pages: string[][] = [];
  let cursor: string | undefined;
  do {
    const { body } = await shop.get('/orders', { ...query, cursor });
    pages.push(body.orders.map(({ id }) => id));
    cursor = body.nextCursor ?? undefined;
  } while (cursor);
  return pages;
}

test('pages give every order once, newest first, with each filter', async () => {
  const shop = stack.shop();
  const ids = (await shop.fill(105)).toReversed();
  const cancelled = [ids[3], ids[50], ids[104]];
  for (const id of cancelled) await shop.cancel(id, id);

  expect(await allPages(shop, {})).toEqual([ids.slice(0, 100), ids.slice(100)]);
  expect((await allPages(shop, { limit: 35 })).map((page) => page.length)).toEqual([35, 35, 35]);
  expect(await allPages(shop, { status: 'cancelled', limit: 2 })).toEqual([
    cancelled.slice(0, 2),
    [cancelled[2]],
  ]);
  expect((await allPages(shop, { status: 'received' })).flat()).toEqual(
    ids.filter((id) => !cancelled.includes(id)),
  );
});

test('createdFrom is inclusive and createdTo exclusive', async () => {
  const shop = stack.shop();
  const made = [];
  for (const n of [0, 1, 2, 3]) {
    const { id } = (await shop.create(`k${n}`, order({ externalId: n }))).body;
    await stack.sql('UPDATE orders SET created_at = $2 WHERE id = $1', [
      id,
      `2027-01-0${n + 1}T00:00:00Z`,
    ]);
    made.push(id);
  }
  const range = { createdFrom: '2027-01-02T01:00:00 01:00', createdTo: '2027-01-04T00:00:00Z' };
  expect(await allPages(shop, { ...range, limit: 1 })).toEqual([[made[2]], [made[1]]]);
  expect(await allPages(shop, { ...range, externalId: ' 1' })).toEqual([[made[1]]]);
  expect(await allPages(shop, { ...range, externalId: 3 })).toEqual([[]]);
  expect(await allPages(shop, { externalId: 1, status: 'cancelled' })).toEqual([[]]);
});

test('pages of large orders stop at about 4 MiB', async () => {
  const shop = stack.shop();
  const large = order({
    lines: times(2000, () => ({ name: 'n'.repeat(500), quantity: 1, unitPrice: 1 })),
  });
  await shop.fill(5, large);
  expect((await allPages(shop, {})).map((page) => page.length)).toEqual([3, 2]);
  expect((await shop.get('/events')).body).toMatchObject({ events: { length: 3 }, hasMore: true });
});

test("another tenant's cursor looks like one that does not exist", async () => {
  const [ours, theirs] = [stack.shop(), stack.shop()];
  await ours.fill(2);
  const { nextCursor } = (await ours.get('/orders', { limit: 1 })).body;
  for (const cursor of [nextCursor, crypto.randomUUID(), 'nonsense']) {
    expect(outcome(await theirs.get('/orders', { cursor }))).toBe('410 CURSOR_INVALID');
  }
});

test.each([
  'limit=0',
  'limit=1001',
  'limit=1&limit=2',
  'status=lost',
  'createdTo=today',
  'externalId=',
  'externalId=%00',
  'sort=id',
])('the query %s is refused by name', async (query) => {
  const { body } = await stack.shop().get(`/orders?${query}`);
  expect(body.errors).toEqual([
    { pointer: `/${query.split('=')[0]}`, message: expect.any(String) },
  ]);
});
