import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { cleanEnv, clientFor, cliPath, shortLived } from '../support/service.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';

export const node = [process.execPath, ...shortLived];
export const wrapCommand = (args, flags = [], cli = cliPath) => [...node, ...flags, cli, 'wrap', ...args];
export const envOf = (env = {}) => cleanEnv({ NODE_EXTRA_CA_CERTS: undefined, ...env });
export const receiptIn = (result) => result._meta['intentd/receipt'];
export const textIn = (result) => result.content.map(({ text }) => text).join('\n');
export const linesOf = (file) => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : []);

export const tool = (name, more = {}) => ({ name, inputSchema: { type: 'object' }, ...more });

/** A `raw-server.mjs` with these tools. Its `effects` are the calls that reached it. */
export function rawServer(tools = [tool('send'), tool('look', { annotations: { readOnlyHint: true } })]) {
  const folder = writeWorkspace({});
  const offer = (list) =>
    writeWorkspace({ 'tools.json': typeof list === 'string' ? list : JSON.stringify(list) }, folder);
  const received = () => linesOf(join(folder, 'received'));
  offer(tools);
  return {
    folder,
    command: [...node, join(import.meta.dirname, 'raw-server.mjs'), folder],
    offer,
    received,
    effects: () => received().filter((line) => line.includes('"tools/call"')),
    release: () => writeWorkspace({ go: '' }, folder),
  };
}

/** A wrap, spoken to in raw lines, with its handshake done. */
export async function startWrap(
  args,
  { env = {}, flags = [], cli = cliPath, cwd = undefined, protocolVersion = '2025-06-18' } = {},
) {
  const [program, ...rest] = wrapCommand(args, flags, cli);
  const child = spawn(program, rest, { env: envOf(env), cwd });
  const exited = once(child, 'exit');
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = [];
  let [stderr, serial] = ['', 0];
  createInterface(child.stdout).on('line', (line) => lines.push({ line, ...JSON.parse(line) }));
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const write = (line) => child.stdin.write(`${line}\n`);
  const send = (message) => write(JSON.stringify({ jsonrpc: '2.0', ...message }));
  const responseTo = (id) => until(() => lines.find((each) => each.id === id && !each.method), { timeoutMs: 80_000 });
  const request = (method, params = {}, id = ++serial) => {
    send({ id, method, params });
    return responseTo(id);
  };
  await request('initialize', {
    protocolVersion,
    capabilities: {},
    clientInfo: { name: 'test', version: '1' },
  });
  send({ method: 'notifications/initialized' });
  return {
    ...{ child, exited, lines, write, send, request, responseTo },
    stderr: () => stderr,
    call: async (name, args = {}, more = {}) =>
      (await request('tools/call', { name, arguments: args, ...more })).result,
    close: () => child.stdin.end() && exited,
  };
}

/** `intentd wrap --console`, which keeps the service of the workspace up, and gives its operator. */
export async function holdService(dir, env = {}) {
  const [program, ...rest] = wrapCommand(['--dir', dir, '--console']);
  const child = spawn(program, rest, { env: envOf({ BROWSER: 'true', ...env }), stdio: ['ignore', 'pipe', 'inherit'] });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const [, url, token] = await until(() => /INTENTD_URL=(\S+) INTENTD_TOKEN=(\S+)\n/.exec(output), {
    timeoutMs: 80_000,
  });
  return { url, token, output, operator: clientFor(url, token), release: () => child.kill('SIGKILL') };
}

/** The processes that have served a workspace, by its log. */
export const servicesOf = (dir) =>
  linesOf(join(dir, '.intentd/wraps/service.log'))
    .filter((line) => line.includes('"msg":"Serving"'))
    .map((line) => JSON.parse(line).pid);

export const processesNaming = async (text) =>
  (await promisify(execFile)('ps', ['-eww', '-o', 'args'])).stdout.split('\n').filter((line) => line.includes(text));
