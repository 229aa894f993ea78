import { join } from 'node:path';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { expect, test } from 'vitest';
import { mcpOverHttp } from '../connectors/counterparts/mcp.ts';
import { httpServer, scratchFile } from '../connectors/harness.ts';
import { connect } from './real-servers.ts';
import { deployServer } from './sdk-server.mjs';
import { linesOf, node, receiptIn, startWrap, textIn, wrapCommand } from './support.ts';

async function overHttp(file) {
  const handle = createMcpHandler(() => deployServer(file)).fetch;
  const { url } = await httpServer(async ({ method, url: path, headers, body }, response) => {
    if (headers.authorization !== 'Bearer sesame') return response.writeHead(401).end();
    if (path === '/mcp') return response.writeHead(307, { location: '/mcp/' }).end();
    const answer = await handle(new Request(url, { method, headers, body: body || undefined }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  return ['--token-env', 'TOKEN', `${url}/mcp`];
}

export function transports(dir) {
  test.each(['stdio', 'HTTP'])(
    'in the newest revision, a write that asks for input is one intent, over %s',
    async (how) => {
      const file = scratchFile('effects', '');
      const target =
        how === 'HTTP' ? await overHttp(file) : [...node, join(import.meta.dirname, 'sdk-server.mjs'), file];
      const answering = { 'elicitation/create': [null, { action: 'accept', content: { confirm: true } }] };
      const { client, call, asked } = await connect(
        2,
        wrapCommand(['--dir', dir, ...target]),
        { TOKEN: 'sesame' },
        answering,
      );
      expect(client.getProtocolEra()).toBe('modern');
      const [first, second] = [await call('deploy', { env: 'préprod' }), await call('deploy', { env: 'préprod' })];
      expect(textIn(first)).toBe('Deployed to préprod.');
      expect(receiptIn(second)).toMatchObject({ id: receiptIn(first).id, status: 'succeeded', replayed: false });
      expect([linesOf(file), asked.length]).toEqual([['préprod'], 1]);
    },
  );

  test('over HTTP with sessions, it resumes a stream, renews a session, and never sends a lost write again', async () => {
    let isResumable = true;
    const onResume = (response) => !isResumable && response.writeHead(405).end();
    const server = await mcpOverHttp({ sessions: true, onResume });
    const client = await startWrap(['--dir', dir, server.settings.url], { protocolVersion: '2025-11-25' });
    const status = async (title, ending) => receiptIn(await client.call('open_ticket', { title, ending })).status;
    expect(await status('a', 'poll')).toBe('succeeded');
    server.forgetSessions();
    expect(await status('b')).toBe('succeeded');
    // This client first asks for the newest revision, and must get an answer from which it falls back.
    const other = await connect(2, wrapCommand(['--dir', dir, server.settings.url]));
    expect(textIn(await other.call('open_ticket', { title: 'b' }))).toMatch(/^Not run\. An identical call succeeded/);
    await other.client.close();
    isResumable = false;
    expect([await status('c', 'lost'), await status('c', 'lost')]).toEqual(['unknown', 'unknown']);
    expect(server.effects().map(({ title }) => title)).toEqual(['a', 'b', 'c']);
    await server.stop();
    await client.request('ping');
    expect(await status('d')).toBe('queued');
  });
}
