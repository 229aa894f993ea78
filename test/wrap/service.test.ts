import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { hasRelease, releasedCli } from '../support/released.ts';
import { runCli } from '../support/service.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { linesOf, processesNaming, rawServer, receiptIn, servicesOf, startWrap, textIn, tool } from './support.ts';

/** Node's flags for a process that notes each module that it loads. */
function notingModules(file) {
  const hooks = `import { appendFileSync } from 'node:fs';
    export const load = (url, context, next) => (appendFileSync(${JSON.stringify(file)}, url + '\\n'), next(url, context));`;
  const asUrl = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
  return ['--import', asUrl(`import { register } from 'node:module'; register(${JSON.stringify(asUrl(hooks))});`)];
}

test('three wraps that start at once share one ledger, outlast its service, and leave no process behind', async () => {
  // Longer than the path of a socket may be.
  const home = join(writeWorkspace({}), 'home'.repeat(25));
  const dir = join(home, '.intentd-wrap');
  const server = rawServer();
  const modules = join(server.folder, 'modules');
  // These are the wrapped server's, and no business of the service.
  const env = { HOME: home, DATABASE_URL: 'not a URL', PORT: 'none' };
  const wraps = await Promise.all([1, 2, 3].map(() => startWrap(['--', ...server.command], { env })));
  const results = await Promise.all(wraps.map((wrap) => wrap.call('send', { to: 'ada' })));
  expect(new Set(results.map((result) => receiptIn(result).id)).size).toBe(1);
  const [first] = await until(() => servicesOf(dir).length > 0 && servicesOf(dir));
  expect(servicesOf(dir)).toHaveLength(1);
  for (const path of ['.intentd', '.intentd/wraps', '.intentd/tokens/wrap', '.intentd/tokens/operator'])
    expect(statSync(join(dir, path)).mode & 0o077, path).toBe(0);

  // A frozen service holds up neither a handshake, a list nor a read.
  process.kill(first, 'SIGSTOP');
  try {
    const late = await startWrap(['--', ...server.command], { env, flags: notingModules(modules) });
    expect((await late.request('tools/list')).result.tools).toHaveLength(2);
    expect(textIn(await late.call('look'))).toBe('Done.');
    const packages = linesOf(modules).flatMap((url) => /node_modules\/([^/]+)/.exec(url)?.[1] ?? []);
    expect([...new Set(packages)].sort()).toEqual(['commander', 'jsonc-parser']);
    await late.close();
    wraps[0].send({ id: 'a', method: 'tools/call', params: { name: 'send', arguments: { to: 'ada' } } });
  } finally {
    process.kill(first, 'SIGKILL');
  }
  expect(receiptIn((await wraps[0].responseTo('a')).result)).toMatchObject({ id: receiptIn(results[0]).id });
  expect(server.effects().filter((line) => line.includes('"send"'))).toHaveLength(1);

  await wraps[0].close();
  expect(receiptIn(await wraps[1].call('send', { to: 'bo' })).status).toBe('succeeded');
  await until(() => servicesOf(dir).length === 2);
  for (const { child } of wraps) child.kill('SIGKILL');
  for (const path of [dir, server.folder]) await until(async () => (await processesNaming(path)).length === 0);
  expect(servicesOf(dir)).toHaveLength(2);
});

test.skipIf(!hasRelease)('the workspace of a released wrap opens, and its writes still deduplicate', async () => {
  const dir = writeWorkspace({});
  const server = rawServer([tool('send'), tool('peek')]);
  const args = ['--dir', dir, '--', ...server.command];
  const released = await startWrap(args, { cli: releasedCli('725e7a3') });
  const first = receiptIn(await released.call('send', { to: 'ada' }));
  const [file] = readdirSync(join(dir, 'wrapped')).map((name) => `wrapped/${name}`);
  const tools = JSON.parse(readFileSync(join(dir, file), 'utf8'));
  writeWorkspace({ [file]: JSON.stringify({ ...tools, peek: { ...tools.peek, read: true } }) }, dir);

  // While the release's service runs, a write fails closed. The new wrap must not keep that service up.
  const wrap = await startWrap(args);
  expect(textIn(await wrap.call('send', { to: 'ada' }))).toMatch(/was not called.*of another release/);
  expect(await wrap.call('peek')).toEqual({ content: [{ type: 'text', text: 'Done.' }] });
  await released.close();
  await until(async () => !(await processesNaming(dir)).some((line) => line.includes('host.js')));

  expect(receiptIn(await wrap.call('send', { to: 'ada' }))).toMatchObject({ id: first.id, status: 'succeeded' });
  expect(receiptIn(await wrap.call('send', { to: 'bo' }))).toMatchObject({ status: 'succeeded', replayed: false });
  expect(server.effects().filter((line) => line.includes('"send"'))).toHaveLength(2);
});

test('tools are written down though the client leaves at once, and reads alone open no ledger', async () => {
  const dir = writeWorkspace({});
  const server = rawServer([tool('look', { annotations: { readOnlyHint: true } })]);
  const wrap = await startWrap(['--dir', dir, '--name', 'brief', '--', ...server.command]);
  wrap.send({ id: 'a', method: 'tools/list' });
  await wrap.close();
  await until(() => existsSync(join(dir, 'wrapped/brief.json')));
  await until(async () => (await processesNaming(dir)).length === 0);
  expect(servicesOf(dir)).toEqual([]);
});

test('a server that cannot start ends the wrap, with the cause', async () => {
  const dir = writeWorkspace({});
  const input = '{"jsonrpc":"2.0","id":1,"method":"initialize"}\n';
  const missing = await runCli(['wrap', '--dir', dir, '--', 'no-such-server'], { input });
  expect([missing.code, missing.stdout, missing.stderr]).toEqual([1, '', expect.stringContaining('ENOENT')]);
  expect((await runCli(['wrap', '--dir', dir, 'sh', '-c', 'exit 7'], { input })).code).toBe(7);
  expect(readdirSync(dir)).toEqual([]);
});

test('processes that add actions to one workspace at once lose none of them', async () => {
  const dir = writeWorkspace({ 'infra/intentd.yaml': 'principals: []\n' });
  const script = `
    import { readdirSync, writeFileSync } from 'node:fs';
    import { addActions } from '${new URL('../../dist/authoring/add-actions.js', import.meta.url)}';
    const [dir, own] = process.argv.slice(1);
    writeFileSync(dir + '/.ready-' + own, '');
    while (readdirSync(dir).filter((name) => name.startsWith('.ready')).length < 3) await new Promise((r) => setTimeout(r, 5));
    for (const name of [1, 2, 3, 4, 5].map((n) => own + n)) {
      const text = JSON.stringify({ action: name, key: 'all', params: {}, execute: { connector: name } });
      const { errors } = await addActions(dir, { connector: { name, entry: { type: 'caller' } }, actions: [{ action: name, text }] });
      if (errors.length > 0) throw new Error(errors[0].message);
    }`;
  const add = (own) => promisify(execFile)(process.execPath, ['--input-type=module', '-e', script, dir, own]);
  await Promise.all(['a', 'b', 'c'].map(add));
  expect(readFileSync(join(dir, 'infra/intentd.yaml'), 'utf8').match(/type: caller/g)).toHaveLength(15);
  expect(readdirSync(join(dir, 'schemas'))).toHaveLength(15);
});
