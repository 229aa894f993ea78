import { chromium } from 'playwright-core';
import { chromiumPath } from '../support/programs.ts';

const offline = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--no-first-run'];

export const launchBrowser = () => chromium.launch({ executablePath: chromiumPath, args: offline });

export const phone = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };

/** A tab of its own. `faults` gathers script errors, console errors and violations of the content security policy. */
export async function openTab(browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
  context.setDefaultTimeout(20_000);
  const page = await context.newPage();
  const faults = [];
  const requests = [];
  page.on('pageerror', (error) => faults.push(String(error)));
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && faults.push(message.text()));
  page.on('request', (request) => requests.push({ method: request.method(), url: request.url() }));
  await page.addInitScript(`addEventListener('securitypolicyviolation', (e) => console.error(e.violatedDirective))`);
  return { page, faults, requests, close: () => context.close() };
}

export async function signIn(page, token) {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}
