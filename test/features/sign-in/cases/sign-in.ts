import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { button, launchBrowser, openTab, signIn as pasteToken, see } from '../../../console/browser.ts';

export function signIn(it) {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  async function visit(address) {
    const tab = await openTab(browser);
    onTestFinished(async () => {
      await tab.close();
      expect(tab.faults.filter((fault) => !/Failed to load.*40[13]/.test(fault))).toEqual([]);
    });
    await tab.page.goto(`${it.api.url}/console${address}`);
    return tab.page;
  }

  async function logIn(page, login) {
    await page.getByRole('button', { name: 'Sign in with 127.0.0.1' }).click();
    await page.getByLabel('Login').fill(login);
    await page.keyboard.press('Enter');
  }

  async function approve(page) {
    await button(page, 'Approve').click();
    await button(page.getByRole('dialog'), 'Approve').click();
  }

  async function cannotApprove(page) {
    await button(page, 'Reject').waitFor();
    await button(page, 'Approve').waitFor({ state: 'hidden' });
  }

  test('two people sign in and approve one charge, which runs once', async () => {
    const { id } = await it.hold('browser');
    const address = `#/receipts/${id}`;
    const page = await visit(address);
    await logIn(page, 'ann');
    await see(page, 'Needs 2 people in finance');
    expect(page.url()).toBe(`${it.api.url}/console${address}`);
    await approve(page);
    await see(page, 'Approved by ann@example.com', 'Needs 1 more person in finance');
    await cannotApprove(page);

    await button(page, 'Sign out').click();
    await pasteToken(page, 'ann-token');
    await cannotApprove(page);
    expect(it.effects('browser')).toBe(0);

    await button(page, 'Sign out').click();
    await page.context().clearCookies();
    await logIn(page, 'bob');
    await approve(page);
    await see(page, 'Approved by ann@example.com and bob@example.com');
    await it.bot.reach(id, 'succeeded');
    expect(it.effects('browser')).toBe(1);
  });

  test('a session outlasts a reload and its token, and after signing out the issuer asks again', async () => {
    const page = await visit('');
    await logIn(page, 'cy');
    await see(page, 'cy@example.com');
    const kept = () => page.evaluate(() => JSON.parse(sessionStorage['intentd.credential']));
    const token = await it.issuer.token('cy', { exp: 1 });
    const expired = JSON.stringify({ ...(await kept()), token });
    await page.evaluate((text) => sessionStorage.setItem('intentd.credential', text), expired);
    await page.reload();
    await see(page, 'cy@example.com');
    expect((await kept()).token).not.toBe(token);

    await button(page, 'Sign out').click();
    expect(await page.evaluate(() => sessionStorage.getItem('intentd.credential'))).toBeNull();
    await logIn(page, '');
    await see(page, 'The issuer did not sign you in');
  });

  test('a sign-in that was not started here, or that fits no entry, is explained', async () => {
    const page = await visit('?code=theirs&state=theirs');
    await see(page, 'This sign-in was not started here');
    await logIn(page, 'guest');
    await see(page, 'gives no access here');
  });
}
