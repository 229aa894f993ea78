import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, lstatSync, readdirSync, readFileSync, realpathSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import fc from 'fast-check';
import { parse } from 'jsonc-parser';
import { expect, onTestFinished, test } from 'vitest';
import { shellQuoted } from '../../services/contract/plain.ts';
import { planFor } from '../../services/wrap/install/config.ts';
import { unwrapEntry } from '../../services/wrap/install/unwrap-entry.ts';
import { wrapEntry } from '../../services/wrap/install/wrap-entry.ts';
import { httpServer } from '../connectors/harness.ts';
import { runCli } from '../support/service.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { answerMcp, oauthServer } from './oauth-server.ts';
import { envOf, rawServer, textIn, wrapCommand } from './support.ts';

const launcher = { node: '/opt/bin/node', program: '/opt/intentd/dist/cli/main.js', options: [] };
const installed = (text, by = launcher) => planFor(text, (entry, json) => wrapEntry(entry, json, by));
const uninstalled = (text, takesUrls = true) => planFor(text, (entry, json) => unwrapEntry(entry, json, takesUrls));
const configOf = (mcpServers) => JSON.stringify({ mcpServers }, null, 2);
const read = (...path) => readFileSync(join(...path), 'utf8');
const variable = (name) => `$\{${name}}`;
const envAt = (HOME) => ({ HOME, XDG_CONFIG_HOME: undefined, CLAUDE_CONFIG_DIR: undefined });
const apps = process.platform === 'darwin' ? 'Library/Application Support' : '.config';

const vsCode = `\uFEFF// Mine
{
\t"inputs": [{ "type": "promptString", "id": "key", "password": true }],
\t"servers": {
\t\t"db": { // staging
\t\t\t"type": "stdio",
\t\t\t"command": "npx", // not bunx
\t\t\t"args": [ // in order
\t\t\t\t// quietly
\t\t\t\t"-y", "db-server",
\t\t\t\t"postgres://me:SECRET@db/x", /* last */
\t\t\t],
\t\t\t"env": { "KEY": "SECRET" },
\t\t},
\t\t"bare": { "command": "${variable('workspaceFolder')}/serve" },
\t\t"tickets": {
\t\t\t"type": "http",
\t\t\t"url": "https://tickets.example.com/s/SECRET/mcp", // ours
\t\t\t"headers": {
\t\t\t\t// expires in May
\t\t\t\t"Authorization": "Bearer ${variable('input:key')}",
\t\t\t\t"X-Team": "SECRET"
\t\t\t}
\t\t}
\t}
}
`.replaceAll('\n', '\r\n');

test('a file keeps its comments and layout, no secret is shown or put in an argument, and it comes back byte for byte', async () => {
  const { text, lines } = await installed(vsCode);
  const { db, bare, tickets } = parse(text.slice(1)).servers;
  expect(db.args).toEqual([launcher.program, 'wrap', '--', 'npx', '-y', 'db-server', 'postgres://me:SECRET@db/x']);
  expect(bare.args.at(-1)).toBe(`${variable('workspaceFolder')}/serve`);
  expect(tickets).toMatchObject({ type: 'stdio', command: launcher.node });
  expect(tickets.env).toEqual({
    MCP_SERVER_URL: 'https://tickets.example.com/s/SECRET/mcp',
    MCP_HEADER_AUTHORIZATION: `Bearer ${variable('input:key')}`,
    MCP_HEADER_X_TEAM: 'SECRET',
  });
  const comments = (each) => each.match(/\/\/ .*|\/\*.*\*\//g);
  expect([text[0], comments(text), text.match(/[^\r]\n|\n /)]).toEqual(['\uFEFF', comments(vsCode), null]);
  const back = await uninstalled(text);
  expect(JSON.stringify([lines, back.lines, tickets.args])).not.toMatch(/SECRET|input:key/);
  expect([(await installed(text)).text, back.text, (await uninstalled(vsCode)).text]).toEqual([text, vsCode, vsCode]);

  const moved = { ...launcher, node: '/new/bin/node', program: '/new/dist/cli/main.js' };
  expect((await installed(text, moved)).text).toBe((await installed(vsCode, moved)).text);
});

test('any entry comes back as it was, in any layout', async () => {
  const word = fc.oneof(fc.string(), fc.constantFrom('--', '--dir', 'wrap', '// x', 'a,b'));
  const command = fc.record(
    { type: fc.constant('stdio'), command: fc.constant('npx'), args: fc.array(word, { minLength: 1 }), cwd: word },
    { requiredKeys: ['command'] },
  );
  const url = fc.constantFrom('https://a.example/mcp', 'https://a.example/mcp?key=1', variable('URL:-x'));
  const headers = fc.dictionary(fc.constantFrom('Authorization', 'x-key', 'X-Team'), word);
  const remote = fc.record({ type: fc.constant('http'), url, headers, timeout: fc.nat() }, { requiredKeys: ['url'] });
  const reordered = fc.oneof(command, remote).chain((entry) => {
    const members = Object.entries(entry);
    return fc.shuffledSubarray(members, { minLength: members.length }).map(Object.fromEntries);
  });
  const meant = (text) => {
    const { headers, ...entry } = JSON.parse(text).mcpServers.a;
    return { ...entry, headers: { ...headers } };
  };
  await fc.assert(
    fc.asyncProperty(reordered, fc.constantFrom(0, 2, '\t'), async (a, indent) => {
      const was = JSON.stringify({ mcpServers: { a } }, null, indent);
      const { text } = await installed(was);
      expect(JSON.parse(text).mcpServers.a.command).toBe(launcher.node);
      const back = (await uninstalled(text)).text;
      expect(meant(back)).toEqual(meant(was));
      if (!was.includes('{}')) expect(back).toBe(was);
    }),
    { seed: 24, numRuns: 300 },
  );
});

test.each([
  [{ type: 'sse', url: 'https://a.example/mcp' }, 'SSE'],
  [{ url: 'https://a.example/sse' }, 'SSE'],
  [{ type: 'ws', url: 'wss://a.example' }, 'Streamable HTTP'],
  [{ type: 'http', url: 'unix:///tmp/a.sock' }, 'Streamable HTTP'],
  [{ type: 'http', url: 'https://a.example', headersHelper: 'SECRET' }, '"headersHelper"'],
  [{ url: 'https://a.example', auth: { CLIENT_SECRET: 'SECRET' } }, '"auth"'],
  [{ url: 'https://a.example', headers: { 'a-b': '1', A_B: '2' } }, 'twice'],
  [{ command: 'serve', sandboxEnabled: true }, 'sandbox'],
  [{ command: 'serve --key SECRET' }, 'shell'],
  [{ command: 'serve', env: { INTENTD_TOKEN: 'SECRET' } }, 'INTENTD_TOKEN'],
  [{ command: 'serve', env: { NODE_OPTIONS: '--import tsx' } }, 'NODE_OPTIONS'],
  [{ command: 'serve', args: 'SECRET' }, '"args"'],
  [{}, 'either'],
  [null, 'not an object'],
])('%j is left alone, with the reason', async (a, reason) => {
  const { text, lines } = await installed(configOf({ a }));
  expect([text, lines]).toEqual([configOf({ a }), [expect.stringContaining(reason)]]);
  expect(lines[0]).not.toContain('SECRET');
});

test('a wrap that was written by hand is not wrapped again, and is taken out', async () => {
  const url = 'https://a.example/mcp';
  const was = configOf({
    a: { command: 'intentd', args: ['wrap', '--name', 'a', '--', 'serve', '-v'], env: { INTENTD_TOKEN: 'SECRET' } },
    b: {
      command: 'intentd',
      args: ['wrap', '--token-env', 'T', '--header', 'K: SECRET', url],
      env: { T: 't', X: 'x' },
    },
    c: { command: 'ssh', args: ['box', 'intentd', 'wrap', '--', 'serve'] },
  });
  expect((await installed(was)).text).toBe(was);
  const { text, lines } = await uninstalled(was);
  expect(JSON.parse(text).mcpServers).toEqual({
    a: { command: 'serve', args: ['-v'], env: {} },
    b: { type: 'http', url, headers: { K: 'SECRET', Authorization: 'Bearer t' } },
    c: JSON.parse(was).mcpServers.c,
  });
  expect(lines.join()).not.toContain('SECRET');
  expect((await uninstalled(was, false)).lines).toContainEqual(expect.stringMatching(/^b is left alone/));
});

test("it finds the clients' files, keeps backups, and what it writes starts with no PATH", async () => {
  const local = rawServer();
  const remote = await httpServer((request, response) => answerMcp(request, response, []));
  const closed = await oauthServer({ registers: false });
  const [command, ...args] = local.command;
  const a = { command, args };
  const b = { type: 'http', url: `${remote.url}/mcp?key=SECRET`, headers: { Authorization: 'Bearer SECRET' } };
  const files = {
    '.claude.json': JSON.stringify({ mcpServers: { a }, projects: { '/p': { mcpServers: { b } } } }, null, 2),
    [`${apps}/Claude/claude_desktop_config.json`]: configOf({ a }),
    [`${apps}/Code/User/mcp.json`]: JSON.stringify({ servers: { a } }),
    '.cursor/mcp.json': configOf({ a, closed: { url: closed.url } }),
    'project/.vscode/mcp.json': JSON.stringify({ servers: { a } }),
    'dotfiles/linked.json': configOf({ a }),
  };
  const home = realpathSync(writeWorkspace({ ...files, 'project/.cursor/mcp.json': '{\n"mcpServers": SECRET }' }));
  symlinkSync(join(home, 'dotfiles/linked.json'), join(home, 'project/.mcp.json'));
  chmodSync(join(home, '.claude.json'), 0o640);
  const run = (...words) => runCli(['wrap', ...words], { env: envAt(home), cwd: join(home, 'project') });
  const now = () => Object.fromEntries(Object.keys(files).map((file) => [file, read(home, file)]));

  const asked = await run('--install');
  expect([asked.code, now()]).toEqual([1, files]);
  expect(asked.stderr).toMatch(/not valid JSON, at line 2.*Add --yes/s);
  expect(asked.stdout).toMatch(/\+ "args": .*"wrap".*closed is left alone: its server lets no new OAuth client/s);
  const done = await run('--install', '--yes');
  expect(done.stdout + done.stderr).not.toContain('SECRET');
  const wrapped = now();
  for (const text of Object.values(wrapped)) expect(text).toContain('"wrap"');
  expect(lstatSync(join(home, 'project/.mcp.json')).isSymbolicLink()).toBe(true);
  const [, backup] = /\.claude\.json\. Its backup is (\S+)\.\n/.exec(done.stdout);
  expect(read(backup)).toBe(files['.claude.json']);
  expect([backup, join(home, '.claude.json')].map((file) => statSync(file).mode & 0o777)).toEqual([0o640, 0o640]);
  expect((await run('--install', join(home, '.claude.json'), '--yes')).code).toBe(0);
  expect([now(), readdirSync(join(home, '.intentd-private/backups')).length]).toEqual([wrapped, 6]);

  const { mcpServers, projects } = JSON.parse(wrapped['.claude.json']);
  for (const entry of [mcpServers.a, projects['/p'].mcpServers.b]) {
    const client = new Client({ name: 'test', version: '1' });
    onTestFinished(() => client.close());
    const env = { HOME: home, PATH: '/nowhere', ...entry.env };
    await client.connect(new StdioClientTransport({ ...entry, env, cwd: '/', stderr: 'ignore' }));
    expect((await client.listTools()).tools[0].inputSchema.properties).toHaveProperty('_intent');
    expect(textIn(await client.callTool({ name: 'look' }))).toBe('Done.');
  }
  expect(remote.requests[0]).toMatchObject({ url: '/mcp?key=SECRET', headers: { authorization: 'Bearer SECRET' } });

  await run('--uninstall', '--yes');
  expect(now()).toEqual(files);
});

test('on a terminal it asks, and keeps what the client writes meanwhile', async () => {
  const config = (starts) => JSON.stringify({ starts, mcpServers: { a: { command: 'serve' } } });
  const home = writeWorkspace({});
  for (const answer of ['', 'y']) {
    writeWorkspace({ 'mcp.json': config(1) }, home);
    const words = wrapCommand(['--install', join(home, 'mcp.json')]);
    const args =
      process.platform === 'darwin'
        ? ['-q', '/dev/null', ...words]
        : ['-qec', words.map(shellQuoted).join(' '), '/dev/null'];
    const terminal = spawn('script', args, { env: envOf(envAt(home)) });
    let output = '';
    terminal.stdout.on('data', (chunk) => (output += chunk));
    await until(() => output.includes('[y/N]'), { timeoutMs: 60_000 });
    writeWorkspace({ 'mcp.json': config(2) }, home);
    terminal.stdin.write(`${answer}\n`);
    await once(terminal, 'exit');
    const { starts, mcpServers } = JSON.parse(read(home, 'mcp.json'));
    expect([starts, mcpServers.a.args?.[1]]).toEqual([2, answer ? 'wrap' : undefined]);
  }
});
