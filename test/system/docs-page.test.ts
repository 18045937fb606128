import type { Page } from 'playwright-core';
import { launchBrowser, screenshot, SIZES } from '../support/browser.js';
import { eventually } from '../support/processes.js';
import { order, useStack } from '../support/stack.js';

const stack = useStack();

async function openDocs(page: Page, apiKey: string) {
  await page.goto(`${stack.service.url}/docs`);
  await page.getByRole('button', { name: 'Authorize' }).click();
  await page.getByText('without the word Bearer').waitFor();
  await page.locator('.auth-container input').fill(apiKey);
  await page.locator('.auth-container input').press('Enter');
  await page.locator('.close-modal').click();
}

test.each(SIZES)(
  'on a %s, every example at /docs runs as prefilled, from top to bottom',
  async (_, size) => {
    const [shop, browser] = [stack.shop(), await launchBrowser()];
    try {
      const page = await (await browser.newContext(size)).newPage();
      await openDocs(page, shop.apiKey);

      const results: string[] = [];
      for (const block of await page.locator('.opblock').all()) {
        const path = await block.locator('.opblock-summary-path').getAttribute('data-path');
        // Metrics have a token of their own.
        if (path === '/metrics') continue;
        await block.locator('.opblock-summary-method').click();
        const answered = page.waitForResponse(
          (response) => response.request().resourceType() === 'fetch',
        );
        await block.getByRole('button', { name: 'Execute' }).click();
        const response = await answered;
        const body = await response.json();
        results.push(
          `${path} ${response.status()} ${body.state ?? body.results?.[0].status ?? ''}`.trim(),
        );
        await block.locator('.live-responses-table').waitFor();
        expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(
          size.viewport.width,
        );
        if (results.length === 1) await screenshot(page, 'docs');
        await block.locator('.opblock-summary-method').click();
      }
      expect(results.filter((result) => !/ 20[01]/.test(result))).toEqual([]);
      expect(results).toEqual(
        expect.arrayContaining(['/orders/batch 200 201', '/operations/{operation} 200 completed']),
      );
      expect((await shop.get('/orders')).body.orders).toMatchObject([
        { externalId: 'shop-100235' },
        { externalId: 'market-7001' },
        { version: 2, cancelReason: 'Ordered by mistake', acknowledgement: { version: 1 } },
      ]);
    } finally {
      await browser.close();
    }
  },
);

test('what is sent is the id that the field shows, which is the last order made, after a reload too', async () => {
  const [shop, browser] = [stack.shop(), await launchBrowser()];
  try {
    const page = await browser.newPage();
    const open = async (name: string) => {
      const block = page.locator(`[id$="-${name}"].opblock`);
      await block.locator('.opblock-summary-method').click();
      const field = (parameter: string) => block.locator(`[data-param-name="${parameter}"] input`);
      const execute = async () => {
        const answered = page.waitForResponse((response) => response.request().method() === 'POST');
        await block.getByRole('button', { name: 'Execute' }).click();
        return (await answered).json();
      };
      return { block, field, execute };
    };
    await openDocs(page, shop.apiKey);
    const [create, acknowledge] = [await open('createOrder'), await open('acknowledgeOrder')];
    expect(await acknowledge.field('id').inputValue()).toBe('');
    const a = await create.execute();
    await create.block.locator('textarea').fill(JSON.stringify(order()));
    await create.field('Idempotency-Key').fill('second');
    const b = await create.execute();
    await eventually(async () => (await acknowledge.field('id').inputValue()) === b.id);
    await acknowledge.field('id').fill(a.id);
    await acknowledge.block
      .locator('.opblock-section-request-body .examples-select-element')
      .selectOption('reject');
    expect((await acknowledge.execute()).id).toBe(a.id);

    await openDocs(page, shop.apiKey);
    const cancel = await open('cancelOrder');
    expect([await cancel.field('id').inputValue(), (await cancel.execute()).id]).toEqual([
      b.id,
      b.id,
    ]);
    expect(await cancel.block.locator('.curl-command').textContent()).toContain(b.id);
    expect((await shop.get(`/orders/${a.id}`)).body).toMatchObject({
      status: 'received',
      acknowledgement: { outcome: 'rejected' },
    });
    const choices = (await open('getOperation')).block.locator(
      '[data-param-name="operation"] option',
    );
    await choices.first().waitFor({ state: 'attached' });
    expect(await choices.allTextContents()).toEqual(
      expect.arrayContaining(['create_order', 'sync_order']),
    );
  } finally {
    await browser.close();
  }
});
