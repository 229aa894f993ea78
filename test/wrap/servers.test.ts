import { execFile, spawn } from 'node:child_process';
import { chmodSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { readMcp } from '../../services/authoring/import/mcp.ts';
import { openConnector } from '../../services/connectors/open.ts';
import { callOf, specOf } from '../connectors/harness.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { envOf, node, startWrap, textIn, wrapCommand } from './support.ts';

const script = join(import.meta.dirname, '../support/stubborn-server.mjs');

/** A process that has ended may wait a while for its new parent to collect it. */
const isRunning = (pid) =>
  promisify(execFile)('ps', ['-o', 'stat=', '-p', `${pid}`]).then(
    ({ stdout }) => !stdout.startsWith('Z'),
    () => false,
  );
const hasEnded = (pid) => until(async () => !(await isRunning(pid)), { what: `process ${pid} to end` });

describe('a server under npx that ignores the end of its input, and SIGTERM', () => {
  const cwd = writeWorkspace({
    'package.json': '{}',
    'node_modules/stubborn/package.json': '{ "name": "stubborn", "version": "1.0.0", "bin": "server.mjs" }',
    'node_modules/stubborn/server.mjs': readFileSync(script),
  });
  chmodSync(join(cwd, 'node_modules/stubborn/server.mjs'), 0o755);
  mkdirSync(join(cwd, 'node_modules/.bin'));
  symlinkSync('../stubborn/server.mjs', join(cwd, 'node_modules/.bin/stubborn'));
  const args = ['--offline', '--no-update-notifier', '--logs-max=0', 'stubborn'];
  const dir = writeWorkspace({});

  test.concurrent.for([
    ['its input ends', (wrap) => wrap.stdin.end()],
    ['it gets SIGTERM', (wrap) => wrap.kill('SIGTERM')],
    ['its group gets SIGINT, as from Ctrl-C', (wrap) => process.kill(-wrap.pid, 'SIGINT')],
    ['its group gets SIGKILL', (wrap) => process.kill(-wrap.pid, 'SIGKILL')],
  ])('ends with the wrap when %s', async ([, end], { onTestFinished }) => {
    const [program, ...rest] = wrapCommand(['--dir', dir, '--name', 'stubborn', '--', 'npx', ...args]);
    const wrap = spawn(program, rest, { cwd, env: envOf(), detached: true, stdio: ['pipe', 'pipe', 'ignore'] });
    onTestFinished(() => void wrap.kill('SIGKILL'));
    let output = '';
    wrap.stdout.on('data', (chunk) => (output += chunk));
    wrap.stdin.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
    const [, pid] = await until(() => /"text":"(\d+)"/.exec(output), { timeoutMs: 60_000 });
    expect(await isRunning(pid)).toBe(true);
    end(wrap);
    await hasEnded(pid);
    await hasEnded(wrap.pid);
  });

  test.concurrent('ends with the mcp connector', async ({ onTestFinished }) => {
    const connector = await openConnector(specOf('mcp', { command: 'npx', args, cwd }, { timeoutMs: 60_000 }));
    onTestFinished(() => connector.close());
    const { response } = await connector.send({ tool: { name: 'pid', arguments: {} } }, callOf({ withinMs: 60_000 }));
    const pid = textIn(response.body);
    expect(await isRunning(pid)).toBe(true);
    await connector.close();
    await hasEnded(pid);
  });
});

describe.each([
  ['an empty cursor', ['', 'b', null]],
  ['a cursor that repeats', ['a', '', '']],
])('a list of tools with %s', (_, cursors) => {
  const command = [...node, script, JSON.stringify(cursors)];

  test('is read to its end by a wrap', async () => {
    const wrap = await startWrap(['--dir', writeWorkspace({}), '--', ...command]);
    const { result, error } = await wrap.request('tools/call', { name: 'third', arguments: {} });
    expect(error ?? textIn(result)).toMatch(/^\d+$/);
    expect((await wrap.request('tools/call', { name: 'fourth' })).error.message).toBe('Tool fourth not found');
  });

  test("is read to its end by an import, which lists as the connector's session does", async () => {
    const { operations } = await readMcp(command, { dir: writeWorkspace({}) });
    expect(operations.map(({ id }) => id)).toEqual(['pid', 'second', 'third']);
  });
});
