import { launchBrowser, screenshot, SIZES } from '../support/browser.js';
import { useStack } from '../support/stack.js';

const stack = useStack();

test.each(SIZES)(
  'on a %s, every example at /docs runs as prefilled, from top to bottom',
  async (_, size) => {
    const [shop, browser] = [stack.shop(), await launchBrowser()];
    try {
      const page = await (await browser.newContext(size)).newPage();
      await page.goto(`${stack.service.url}/docs`);
      await page.getByRole('button', { name: 'Authorize' }).click();
      await page.locator('.auth-container input').fill(shop.apiKey);
      await page.locator('.auth-container input').press('Enter');
      await page.locator('.close-modal').click();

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
        { version: 2, cancelReason: 'Ordered by mistake', acknowledgement: { version: 2 } },
      ]);
    } finally {
      await browser.close();
    }
  },
);
