import { ClientCredentialsProvider } from '@modelcontextprotocol/sdk/client/auth-extensions.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { generateKeyPair, UnsecuredJWT } from 'jose';
import { expect, test } from 'vitest';

export function tokens(it) {
  const statusWith = async (token) => (await it.holding(token)).get('/v1/status');

  test('a person is named by issuer and subject, with the role of the first entry that fits', async () => {
    expect((await statusWith(it.issuer.token('cy'))).body.principal).toEqual({
      ...{ id: `${it.issuer.url}#cy`, name: 'cy@example.com', person: 'cy@example.com' },
      ...{ role: 'operator', groups: ['finance'], tenant: null },
    });
  });

  test('a token is refused unless its issuer, audience, expiry, type and signature are right', async () => {
    const { token, url } = it.issuer;
    const now = Math.floor(Date.now() / 1000);
    const { privateKey } = await generateKeyPair('RS256');
    for (const [why, bad] of [
      ['"iss" is not', token('cy', { iss: `${url}/` })],
      ['signature does not verify', it.other.token('cy', { iss: url })],
      ['signature does not verify', token('cy', {}, {}, privateKey)],
      ['"aud" must include intentd', token('cy', { aud: 'console' })],
      ['no "exp"', token('cy', { exp: undefined })],
      ['no "sub"', token('cy', { sub: undefined })],
      ['has expired', token('cy', { exp: now - 60 })],
      ['"nbf"', token('cy', { nbf: now + 600 })],
      ['"typ"', token('cy', {}, { typ: 'logout+jwt' })],
      ['"cnf"', token('cy', { cnf: { jkt: 'x' } })],
      ['public-key', token('cy', {}, { alg: 'HS256' }, new Uint8Array(32))],
      ['public-key', new UnsecuredJWT({ iss: url, aud: 'intentd', sub: 'cy', exp: now + 60 }).encode()],
      ['no JWT', 'a.b.c'],
    ]) {
      expect((await statusWith(bad)).body, why).toMatchObject({ status: 401, detail: expect.stringContaining(why) });
    }
  });

  test('a valid token that fits no entry, or cannot be judged, gets 403', async () => {
    const { token } = it.issuer;
    for (const [why, bad] of [
      ['None of', token('guest')],
      ['None of', token('cy', { groups: undefined })],
      ['could not be evaluated', token('svc-bot', { groups: 7 })],
      ['printable', token('c\0y')],
      ['can only be an agent', token('cy', { act: { sub: 'stranger' } })],
    ]) {
      expect((await statusWith(bad)).body, why).toMatchObject({ status: 403, detail: expect.stringContaining(why) });
    }
  });

  test("an agent that acts for an operator gets none of the operator's rights", async () => {
    const agent = await it.holding(it.issuer.token('cy', { act: { sub: 'svc-bot' } }));
    const { body } = await agent.submit('things.charge', { id: 'delegated', amount: 100 });
    expect(body).toMatchObject({ agent: 'svc', status: 'held' });
    expect((await it.approve(agent, body)).body.detail).toContain('svc has the role agent');
  });

  test('an MCP client finds the issuer from a 401, gets a token there, and acts as the declared agent', async () => {
    const refused = await it.api.as().post('/mcp', {});
    const metadata = `${it.api.url}/.well-known/oauth-protected-resource/mcp`;
    expect(refused.headers.get('www-authenticate')).toBe(`Bearer resource_metadata="${metadata}"`);

    const authProvider = new ClientCredentialsProvider({
      clientId: 'svc-bot',
      clientSecret: 'bot-secret',
      expectedIssuer: it.issuer.url,
    });
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(new StreamableHTTPClientTransport(new URL(`${it.api.url}/mcp`), { authProvider }));
    const result = await client.callTool({ name: 'things_charge', arguments: { id: 'by-mcp', amount: 1 } });
    await client.close();
    expect(result.structuredContent).toMatchObject({ agent: 'svc', status: 'succeeded' });
    expect(it.effects('by-mcp')).toBe(1);
  });

  test('the steps of signing in refuse another issuer, and a code that is not good', async () => {
    const step = async (name, body) => (await it.api.as().post(`/v1/sign-in/${name}`, body)).body;
    const asked = { issuer: it.issuer.url, redirect_uri: `${it.api.url}/console` };
    const answered = { ...asked, code: 'made-up', verifier: 'v'.repeat(43) };
    expect((await step('start', { ...asked, issuer: it.other.url })).code).toBe('not_found');
    for (const iss of [it.other.url, null])
      expect((await step('finish', { ...answered, iss })).detail).toContain('another issuer');
    expect((await step('finish', { ...answered, iss: it.issuer.url })).detail).toContain('invalid_grant');
  });
}
