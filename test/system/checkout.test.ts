import getPort from 'get-port';
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import {
  chromium,
  type Browser,
  type BrowserContext,
  type Page,
  type Route,
} from 'playwright-core';
import { eventually, launch } from '../support/processes.js';
import { useStack } from '../support/stack.js';

const ports = await Promise.all(Array.from({ length: 12 }, () => getPort()));
const stack = useStack({ CORS_ORIGINS: ports.map((port) => `http://127.0.0.1:${port}`).join() });
let browser: Browser;
let context: BrowserContext;

beforeAll(async () => {
  const candidates = process.env.PATH!.split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!executablePath) throw new Error('Install Chromium, or set CHROMIUM to its path');
  browser = await chromium.launch({ executablePath, args: ['--disable-quic', '--disable-gpu'] });
});
afterEach(() => context.close());
afterAll(() => browser.close());

/** The example's shop, on an origin of its own, with its form filled in. */
async function visit(options = {}, width = 720) {
  const shop = stack.shop();
  const settings = {
    port: ports.pop(),
    apiKey: shop.apiKey,
    serviceUrl: stack.service.url,
    ...options,
  };
  const script = `await (await import('${resolve('examples/checkout/server.js')}')).startShop(${JSON.stringify(settings)}); console.log('up')`;
  const { output } = launch(['--input-type=module', '--eval', script], {});
  await eventually(() => output.stdout);
  context = await browser.newContext({ viewport: { width, height: 760 } });
  const openTab = async (name = 'Test Buyer') => {
    const page = await context.newPage();
    await page.goto(`http://127.0.0.1:${settings.port}`);
    await page.getByLabel('Name').fill(name);
    return page;
  };
  /** The page confirms the newest order, and there are `count` in all. */
  const expectConfirmed = async (page: Page, count = 1) => {
    await see(page, 'Order confirmed');
    const { orders } = (await shop.get('/orders')).body;
    expect(orders).toHaveLength(count);
    expect(await page.getByRole('status').textContent()).toContain(`Order ${orders[0].id}, £18.70`);
  };
  return { shop, openTab, expectConfirmed };
}

const see = (page: Page, name: string) => page.getByRole('heading', { name }).waitFor();
const button = (page: Page, name = 'Place order') => page.getByRole('button', { name });
const screenshot = async (page: Page, name: string) =>
  process.env.SCREENSHOTS &&
  page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });

/** Requests reach the service and their answers do not come back, until the returned function is called. */
async function loseAnswers() {
  await context.route('**/orders', (route) => route.fetch().then(() => route.abort()));
  return () => context.unrouteAll({ behavior: 'ignoreErrors' });
}

test('a double click makes one order, and buying again on purpose makes a second', async () => {
  const { openTab, expectConfirmed } = await visit();
  const page = await openTab();
  await button(page).dblclick();
  await expectConfirmed(page);

  await button(page, 'Buy this cart again').click();
  // Both clicks land before the page can react to the first.
  await button(page).waitFor();
  await button(page).evaluate((element: HTMLElement) => [element.click(), element.click()]);
  await expectConfirmed(page, 2);
});

test('a lost response shows as awaiting confirmation, and the retry finds the order', async () => {
  const { openTab, expectConfirmed } = await visit();
  const page = await openTab();
  await page.getByLabel('Email').fill('buyer@example.com');
  await page.getByLabel('Address').fill('1 Example Road');
  await page.getByLabel('City').fill('Leeds');
  await page.getByLabel('Lose the next response').check();
  await button(page).click();
  await see(page, 'Awaiting confirmation');
  await screenshot(page, 'awaiting');
  await expectConfirmed(page);
  expect(await page.getByRole('status').textContent()).toContain('The retry found the order');
  await screenshot(page, 'checkout');
});

test('a reload while the outcome is unknown carries on with the same order', async () => {
  const { shop, openTab, expectConfirmed } = await visit();
  const [page, restore] = [await openTab(), await loseAnswers()];
  await button(page).click();
  await see(page, 'Awaiting confirmation');
  expect(await shop.count('orders')).toBe(1);
  await page.reload();
  await see(page, 'Awaiting confirmation');
  await restore();
  await expectConfirmed(page);
});

test('two tabs that send at once make one order, and both confirm it', async () => {
  const { openTab, expectConfirmed } = await visit();
  const tabs = [await openTab('One Buyer'), await openTab('Other Buyer')];
  await Promise.all(
    tabs.map((tab) =>
      tab.locator('form').evaluate((form: HTMLFormElement) => form.requestSubmit()),
    ),
  );
  for (const tab of tabs) await expectConfirmed(tab);
});

test('going offline and back makes one order', async () => {
  const { shop, openTab, expectConfirmed } = await visit();
  const page = await openTab();
  await context.setOffline(true);
  await button(page).click();
  await see(page, 'Awaiting confirmation');
  expect(await shop.count('orders')).toBe(0);
  await context.setOffline(false);
  await expectConfirmed(page);
});

test('a token that expires after the commit is renewed, under the same key', async () => {
  const { shop, openTab, expectConfirmed } = await visit({ tokenSeconds: 2 });
  const page = await openTab();
  const loseOnceExpired = async (route: Route) => {
    await eventually(async () => (await route.fetch()).status() === 401);
    await route.abort();
  };
  await context.route('**/orders', loseOnceExpired, { times: 1 });
  const refused = page.waitForResponse((response) => response.status() === 401);
  await button(page).click();
  await refused;
  expect(await shop.count('orders')).toBe(1);
  await expectConfirmed(page);
});

test('when the retries run out the order is unresolved, and can be checked again', async () => {
  const { openTab, expectConfirmed } = await visit({}, 360);
  const page = await openTab();
  await context.route('**/orders', async (route) => {
    const headers = { ...(await route.fetch()).headers(), 'retry-after': '60' };
    await route.fulfill({ status: 504, headers, body: '' });
  });
  await button(page).click();
  await see(page, 'Not confirmed yet');
  await screenshot(page, 'unresolved');
  await context.unrouteAll();
  await button(page, 'Check again').click();
  await expectConfirmed(page);
});

test('by keyboard at phone width, a rejection names its field and markup stays text', async () => {
  const { openTab, expectConfirmed } = await visit({}, 360);
  const markup = '<img src=x onerror="document.title=1"><b>Bold</b>';
  const page = await openTab(markup);
  for (let n = 0; n < 4; n++) await page.keyboard.press('Tab');
  await page.keyboard.type('UK\n');
  await page.getByText('Country code must be an ISO 3166-1').waitFor();
  await screenshot(page, 'rejected');
  await page.keyboard.press('ControlOrMeta+A');
  await page.keyboard.type('gb\n');
  await expectConfirmed(page);
  await screenshot(page, 'markup');

  expect(await page.getByRole('status').textContent()).toContain(markup);
  expect(await page.locator('img, b').count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  await page.keyboard.press('Tab');
  expect(await page.evaluate(() => document.activeElement?.id)).toBe('again');
});
