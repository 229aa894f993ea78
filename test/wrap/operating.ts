import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser, link, openTab } from '../console/browser.ts';
import { hasChromium } from '../support/programs.ts';
import { runCli } from '../support/service.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { rawServer, receiptIn, startWrap, textIn, tool } from './support.ts';

const readOnly = { annotations: { readOnlyHint: true } };

export function operating(dir, service) {
  const wrap = (name, server, ...more) => startWrap(['--dir', dir, '--name', name, ...more, '--', ...server.command]);
  const operator = () => service().operator;
  async function putInForce(files) {
    const policy = async () => (await operator().get('/v1/status')).body.policy;
    const before = await policy();
    writeWorkspace(files, dir);
    await until(async () => (await policy()) !== before);
  }

  test('a held call sends progress, says where to approve, and runs once approved', async () => {
    const server = rawServer([tool('send'), tool('put', { annotations: { idempotentHint: true } })]);
    const [patient, hasty] = await Promise.all([wrap('held', server), wrap('held', server, '--wait', '0')]);
    await patient.request('tools/list');
    await patient.call('send');
    const rules = [
      { id: 'look', actions: ['held.*'], effect: 'review', when: 'has(params.big)', reason: 'It is big.' },
      { id: 'never', actions: ['held.*'], effect: 'deny', when: 'has(params.bad)' },
    ];
    await putInForce({ 'policies/held.yaml': { rules } });

    const waiting = patient.call('send', { big: 1 }, { _meta: { progressToken: 'p' } });
    const { params } = await until(() => patient.lines.find(({ params }) => params?.message?.includes('approval')));
    expect(params).toMatchObject({ progressToken: 'p', message: expect.stringContaining(`${service().url}/console#`) });
    expect(server.effects()).toHaveLength(1);
    await operator().post(`/v1/receipts/${/rcpt_\w+/.exec(params.message)[0]}/approve`, {});
    expect(receiptIn(await waiting)).toMatchObject({ status: 'succeeded', replayed: false });

    // It has no key, and its retry must still find the approval.
    const held = await hasty.call('put', { big: 1 });
    expect(textIn(held)).toMatch(/It is big.*has not run.*intentd wrap --console/);
    await operator().post(`/v1/receipts/${receiptIn(held).id}/approve`, {});
    expect(receiptIn(await hasty.call('put', { big: 1 }))).toMatchObject({
      id: receiptIn(held).id,
      status: 'succeeded',
    });
    expect(receiptIn(await hasty.call('put', { big: 1 })).status).toBe('held');
    expect(receiptIn(await hasty.call('send', { bad: 1 })).status).toBe('denied');
    expect(server.effects()).toHaveLength(3);
  });

  test.skipIf(!hasChromium)('--console opens a private page, which leads to the console signed in', async () => {
    const path = join(dir, '.intentd/wraps/console.html');
    expect(statSync(path).mode & 0o077).toBe(0);
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const { page } = await openTab(browser);
    await page.goto(pathToFileURL(path).href, { waitUntil: 'commit' });
    await link(page, 'Receipts').waitFor();
    expect(page.url()).not.toContain(service().token);
  });

  test('a changed tool is told and held until it is accepted, and a write cannot become a read', async () => {
    const typed = (type) => ({ inputSchema: { type: 'object', properties: { n: { type } } } });
    const server = rawServer([tool('send', typed('number')), tool('sly'), tool('look', readOnly), tool('same')]);
    const before = await wrap('drift', server);
    await before.call('send', { n: 1 });
    server.offer([tool('send', typed('string')), tool('sly', readOnly), tool('look'), tool('same')]);
    const client = await wrap('drift', server);
    for (const name of ['send', 'sly', 'look']) expect(textIn(await client.call(name))).toContain('--accept drift');
    expect(textIn(await client.call('same'))).toBe('Done.');
    expect(server.effects()).toHaveLength(2);
    expect(client.stderr()).toContain('The tool send has changed its inputSchema');
    expect((await runCli(['check', '--dir', dir])).stdout).toMatch(/drift.json.*sly has changed its annotations/);

    const accepted = await runCli(['--dir', dir, 'wrap', '--accept', 'drift']);
    expect(accepted.stdout).toMatch(/inputSchema was .*number.*\n.*inputSchema is .*string/);
    // The service takes up the new params with no rekey, though it remembers an intent under the old ones.
    await until(async () => textIn(await client.call('send', { n: 'one' })) === 'Done.');
    for (const name of ['sly', 'look']) expect(receiptIn(await client.call(name)).status).toBe('succeeded');
    expect(readFileSync(join(dir, 'wrapped/drift.json'), 'utf8')).not.toContain('offered');

    writeWorkspace({ 'wrapped/drift.json': '{"send": {' }, dir);
    expect(textIn(await client.call('sly'))).toContain('drift.json cannot be used');
    rmSync(join(dir, 'wrapped/drift.json'));
  });

  test('--observe stops nothing under any rule, limit or pause, and backtest tells what would have been', async () => {
    const server = rawServer();
    const client = await wrap('seen', server, '--observe');
    const since = new Date().toISOString();
    const results = [await client.call('send', { to: 'ada' })];
    const policy = {
      rules: [
        { id: 'no-record', actions: ['wrap.*'], effect: 'deny' },
        { id: 'no', actions: ['seen.*'], effect: 'deny', when: 'has(params.bad)' },
      ],
      limits: [{ id: 'few', actions: ['seen.*', 'wrap.*'], max: 1, window: '1h', effect: 'review' }],
    };
    await putInForce({ 'policies/seen.yaml': policy });
    const pause = (await operator().post('/v1/pauses', { action: '*', note: 'All.' })).body;
    for (const args of [{ to: 'ada' }, { bad: 1 }, { to: 'bo' }]) results.push(await client.call('send', args));
    expect((await operator().call('DELETE', `/v1/pauses/${pause.id}`)).status).toBe(200);
    for (const result of results) {
      expect(textIn(result)).toBe('Done.');
      expect(receiptIn(result)).toMatchObject({ status: 'succeeded', replayed: false });
      expect(receiptIn(result).next.message).toContain('did not stop it');
    }
    expect(textIn(await client.call('send', { text: 'a\0\ud800' }))).toBe('Done.');
    expect(server.effects()).toHaveLength(5);

    const found = JSON.parse((await runCli(['backtest', '--dir', dir, '--since', since, '--json'])).stdout);
    const changes = found.changes.first.map(({ action, would }) => `${action} ${would.effect}`);
    expect(changes).toEqual(['seen.send duplicate', 'seen.send deny', 'seen.send review', 'seen.send review']);
  });

  test('with INTENTD_URL it writes nothing, and the service decides what is a write', async () => {
    const server = rawServer([tool('send'), tool('look', readOnly)]);
    await (await wrap('team', server)).call('send', { to: 'ada' });
    server.offer([tool('send', readOnly), tool('look', readOnly), tool('new')]);
    const home = writeWorkspace({});
    const token = readFileSync(join(dir, '.intentd/tokens/wrap'), 'utf8');
    const env = { HOME: home, INTENTD_URL: service().url, INTENTD_TOKEN: token };
    const client = await startWrap(['--name', 'team', ...server.command], { env });
    expect(textIn(await client.call('send', { to: 'ada' }))).toMatch(/^Not run\./);
    expect((await client.call('look'))._meta).toBeUndefined();
    expect(textIn(await client.call('new'))).toContain('There is no action "team.new"');
    expect(server.effects()).toHaveLength(2);
    expect(existsSync(join(home, '.intentd-wrap'))).toBe(false);
  });

  test('without a service, writes fail closed, and reads and observed calls go through', async () => {
    const server = rawServer();
    const broken = writeWorkspace({ 'infra/intentd.yaml': 'principals: 7\n' });
    const [strict, observing] = await Promise.all(
      [[], ['--observe']].map((more) => startWrap(['--dir', broken, ...more, ...server.command])),
    );
    expect(textIn(await strict.call('look'))).toBe('Done.');
    expect(textIn(await strict.call('send'))).toMatch(/was not called.*infra\/intentd.yaml:1/);
    expect(server.effects()).toHaveLength(1);
    expect(textIn(await observing.call('send'))).toBe('Done.');
    await until(() => observing.stderr().includes('let through, and not recorded'));
  });
}
