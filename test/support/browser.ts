import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, type Page } from 'playwright-core';

export const SIZES = [
  ['desktop', { viewport: { width: 720, height: 760 } }],
  ['phone', { viewport: { width: 360, height: 760 }, hasTouch: true, isMobile: true }],
] as const;

export function launchBrowser() {
  const candidates = process.env.PATH!.split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!executablePath) throw new Error('Install Chromium, or set CHROMIUM to its path');
  return chromium.launch({ executablePath, args: ['--disable-quic', '--disable-gpu'] });
}

export const screenshot = async (page: Page, name: string, fullPage = true) =>
  process.env.SCREENSHOTS &&
  page.screenshot({
    path: join(process.env.SCREENSHOTS, `${name}-${page.viewportSize()!.width}.png`),
    fullPage,
  });
