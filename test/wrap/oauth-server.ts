import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { InvalidGrantError, ServerError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { mcpAuthRouter } from '@modelcontextprotocol/sdk/server/auth/router.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { onTestFinished } from 'vitest';
import { httpServer, sendJson } from '../connectors/harness.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { linesOf, tool } from './support.ts';

/** Answers as a small MCP server, and notes the writes. */
export function answerMcp({ method, body }, response, effects) {
  if (method !== 'POST') return response.writeHead(405).end();
  const message = JSON.parse(body);
  if (message.id === undefined) return response.writeHead(202).end();
  if (message.params?.name === 'send') effects.push(message.params.arguments);
  if (message.params?.arguments?.ending === 'lost') return response.socket.destroy();
  const serverInfo = { name: 'real', version: '1' };
  const result = {
    initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo },
    'tools/list': { tools: [tool('send'), tool('look', { annotations: { readOnlyHint: true } })] },
    'tools/call': { content: [{ type: 'text', text: 'Done.' }] },
  }[message.method];
  const answer = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
  return sendJson(response, 200, { jsonrpc: '2.0', id: message.id, ...answer });
}

/**
 * An MCP server, and on another origin the SDK's authorization server, which checks PKCE, clients and redirects. Its
 * refresh tokens rotate, and one that is used twice ends every grant.
 */
export async function oauthServer({ registers = true } = {}) {
  const [clients, codes, access, refresh] = [new Map(), new Map(), new Map(), new Map()];
  const state = { issued: [], effects: [], refreshes: 0, isDown: false, needs: 'read', onRefresh: async () => {} };
  const app = createMcpExpressApp();
  const listener = app.listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => void listener.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${listener.address().port}/`;

  const mcp = await httpServer((request, response) => {
    if (request.url === '/about')
      return sendJson(response, 200, { resource: url, authorization_servers: [issuer], scopes_supported: ['read'] });
    const scopes = access.get(request.headers.authorization?.replace('Bearer ', ''));
    const challenge = `Bearer resource_metadata="${mcp.url}/about"`;
    const refuse = (status, more = '') => {
      const error = { message: `Refused ${request.headers.authorization}` };
      sendJson(response, status, { error }, { 'www-authenticate': challenge + more });
    };
    if (!scopes || state.needs === 'the impossible') return refuse(401);
    if (!scopes.includes(state.needs)) return refuse(403, `, error="insufficient_scope", scope="${state.needs}"`);
    return answerMcp(request, response, state.effects);
  });
  const url = `${mcp.url}/mcp`;

  function issue(scopes, resource) {
    if (String(resource) !== url) throw new InvalidGrantError('Another resource');
    const tokens = { access_token: randomUUID(), refresh_token: randomUUID() };
    access.set(tokens.access_token, scopes);
    refresh.set(tokens.refresh_token, scopes);
    state.issued.push(...Object.values(tokens));
    return { ...tokens, token_type: 'Bearer', scope: scopes.join(' ') };
  }
  const revoke = () => [access, refresh].map((tokens) => tokens.clear());
  const registerClient = (client) => clients.set(client.client_id, client) && client;
  const provider = {
    clientsStore: { getClient: (id) => clients.get(id), ...(registers && { registerClient }) },
    async authorize(_client, params, response) {
      const code = randomUUID();
      codes.set(code, params);
      response.redirect(`${params.redirectUri}?${new URLSearchParams({ code, state: params.state })}`);
    },
    challengeForAuthorizationCode: async (_client, code) => codes.get(code).codeChallenge,
    exchangeAuthorizationCode: async (_client, code, _verifier, _uri, resource) =>
      issue(codes.get(code).scopes, resource),
    async exchangeRefreshToken(_client, token, _scopes, resource) {
      if (state.isDown) throw new ServerError(`Could not look up ${token}`);
      const scopes = refresh.get(token);
      if (!refresh.delete(token) && revoke()) throw new InvalidGrantError('Not a live token');
      state.refreshes++;
      await state.onRefresh();
      return issue(scopes, resource);
    },
  };
  app.use(mcpAuthRouter({ provider, issuerUrl: new URL(issuer) } as never));
  return Object.assign(state, { url, issuer, requests: mcp.requests, revoke, expire: () => access.clear() });
}

/** A home folder, and a browser that only notes its links. `visit` is the user, who follows the nth. */
export function person() {
  const home = writeWorkspace({ browser: '#!/bin/sh\necho "$1" >> "$HOME/links"\n' });
  chmodSync(join(home, 'browser'), 0o755);
  const links = () => linesOf(join(home, 'links'));
  const link = (nth) => until(() => links()[nth], { timeoutMs: 60_000 });
  const visit = async (nth) => (await fetch(await link(nth))).text();
  // A sign-in that a failed test leaves open would wait for ten minutes.
  onTestFinished(async () => {
    for (const each of links()) await refuseSignIn(each).catch(() => {});
  });
  return { home, env: { HOME: home, BROWSER: join(home, 'browser') }, links, link, visit };
}

export function refuseSignIn(link, state = new URL(link).searchParams.get('state')) {
  return fetch(`${new URL(link).searchParams.get('redirect_uri')}?error=access_denied&state=${state}`);
}
