import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { rawServer, receiptIn, startWrap, textIn, tool } from './support.ts';

export function calls(dir, operator) {
  const wrap = (server, more = {}) => startWrap(['--dir', dir, '--', ...server.command], more);
  const recorded = async (result) => (await operator().get(`/v1/receipts/${receiptIn(result).id}`)).body;

  test('what is not about tools passes untouched, and stdout holds only protocol', async () => {
    const server = rawServer();
    const client = await wrap(server, { env: { INTENTD_TOKEN: 'secret-token', OWN: 'kept' } });
    const line =
      '{"id":"a", "method":"acme/new","params":{"n":9007199254740993,"x":1.0,"s":"\\u00e9"},"jsonrpc":"2.0"}';
    client.write(line);
    expect((await client.responseTo('a')).line).toBe(`{"jsonrpc":"2.0","id":"a","result":{ "echo": ${line} }}`);
    expect(client.stderr()).toContain('A line on stderr.');
    expect(client.stderr()).toContain('A banner on stdout.');
    const env = JSON.parse(textIn(await client.call('look', { ending: 'env' })));
    expect([env.OWN, env.INTENTD_TOKEN]).toEqual(['kept', undefined]);
  });

  test('no write reaches the server around the ledger', async () => {
    const server = rawServer();
    const client = await wrap(server);
    const call = { jsonrpc: '2.0', method: 'tools/call', params: { name: 'send', arguments: {} } };
    client.send(call);
    client.write(JSON.stringify({ ...call, id: 'nan' }).replace('{}', '{"n":NaN}'));
    client.write(
      JSON.stringify([
        { ...call, id: 'a' },
        { ...call, id: 'b' },
      ]),
    );
    const batch = await Promise.all(['a', 'b'].map(client.responseTo));
    expect(batch.map(({ result }) => receiptIn(result).replayed).sort()).toEqual([false, true]);
    expect((await client.responseTo(null)).error.code).toBe(-32700);
    expect((await client.request('tools/call', { name: 'hidden' })).error.code).toBe(-32602);
    expect(textIn(await client.call('send', { _intent: { dry_run: true } }))).toContain('malformed_request');
    expect(server.effects()).toHaveLength(1);
  });

  test('a write sent again after a timeout, from a second window and after a restart has one effect', async () => {
    const server = rawServer();
    const [first, second] = await Promise.all([wrap(server), wrap(server)]);
    const args = { to: 'ada', ending: 'wait' };
    first.send({ id: 'slow', method: 'tools/call', params: { name: 'send', arguments: args } });
    await until(() => server.effects().length === 1, { timeoutMs: 80_000 });
    first.send({ method: 'notifications/cancelled', params: { requestId: 'slow', reason: 'Request timed out' } });
    const retries = [first.call('send', args), second.call('send', { ending: 'wait', to: 'ada' })];
    await Promise.all([first, second].map((client) => client.request('ping')));
    server.release();
    const results = await Promise.all(retries);
    await Promise.all([first.close(), second.close()]);
    const third = await wrap(server);
    for (const result of [...results, await third.call('send', args)]) {
      expect(textIn(result)).toMatch(/^intentd: This was done at .*, and was not done again.*\nDone\.$/);
      expect(receiptIn(result)).toMatchObject({ id: receiptIn(results[0]).id, status: 'succeeded', replayed: true });
    }
    expect(server.received().join()).not.toContain('notifications/cancelled');
    expect(first.lines.filter(({ id }) => id === 'slow')).toEqual([]);
    expect(server.effects()).toHaveLength(1);

    const again = await third.call('send', { ...args, _intent: receiptIn(results[0]).next.with });
    expect([textIn(again), receiptIn(again).replayed]).toEqual(['Done.', false]);
    expect(JSON.parse(server.effects()[1]).params.arguments).toEqual(args);
  });

  test('a write outlasts the client that leaves in the middle of it', async () => {
    const server = rawServer();
    const client = await wrap(server);
    client.send({ id: 'a', method: 'tools/call', params: { name: 'send', arguments: { ending: 'wait' } } });
    await until(() => server.effects().length === 1, { timeoutMs: 80_000 });
    client.close();
    client.child.kill('SIGTERM');
    const next = await wrap(server);
    server.release();
    expect(receiptIn(await next.call('send', { ending: 'wait' }))).toMatchObject({
      status: 'succeeded',
      replayed: true,
    });
    expect(await client.exited).toEqual([0, null]);
    expect(server.effects()).toHaveLength(1);
  });

  test('one server with other arguments, another folder or its own variables shares no keys, but a new token does', async () => {
    const [one, other] = [rawServer(), rawServer()];
    const here = { command: one.command.with(-1, '.') };
    const clients = await Promise.all([
      wrap(here, { cwd: one.folder }),
      wrap(here, { cwd: other.folder }),
      wrap(one, { env: { RAW_ACCOUNT: 'work' } }),
      wrap(one, { env: { TERM_SESSION_ID: '7' } }),
      wrap(one, { env: { RAW_ACCOUNT: 'work', RAW_TOKEN: 'renewed' } }),
    ]);
    const answers = [];
    for (const client of clients) answers.push(textIn(await client.call('send', { to: 'ada' })).slice(0, 8));
    expect(answers).toEqual(['Done.', 'Done.', 'Done.', 'Not run.', 'Not run.']);
    expect([one.effects().length, other.effects().length]).toEqual([2, 1]);
  });

  test('arguments are recorded and sent as they were written, and results keep their digits', async () => {
    const properties = { email: { type: 'string', format: 'email' }, n: { type: 'number', default: 3 }, name: {} };
    const server = rawServer([tool('send', { inputSchema: { type: 'object', properties } })]);
    const client = await wrap(server);
    const args = '{"email":"Ada@EXAMPLE.com ","name":"e\\u0301","more":{"e\\u0301":null},"x":1.0,"ending":"exact"}';
    const line = `{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"send","arguments":${args}}}`;
    client.write(line);
    const { result, line: response } = await client.responseTo('a');
    expect(server.effects()).toEqual([line]);
    expect((await recorded(result)).params).toEqual(JSON.parse(args));
    expect(response).toContain('{"id":9007199254740993},"_meta":{"a":1,"intentd/receipt"');
    // A rule on n could not judge a text, which the server might read as a number.
    for (const n of ['5', null]) expect(textIn(await client.call('send', { n }))).toContain('/params/n');
    expect(server.effects()).toHaveLength(1);
  });

  test("a tool's own error reaches the model, and is tried anew only by name", async () => {
    const server = rawServer();
    const client = await wrap(server);
    const failed = await client.call('send', { ending: 'error' });
    expect([failed.isError, textIn(failed), receiptIn(failed).status]).toEqual([true, 'It broke.', 'unknown']);
    const replay = await client.call('send', { ending: 'error' });
    expect([replay.isError, textIn(replay)]).toEqual([
      true,
      expect.stringMatching(/^Not run\..*It broke\..*retry_of/s),
    ]);
    expect(server.effects()).toHaveLength(1);
    await client.call('send', { ending: 'error', _intent: receiptIn(replay).next.with });
    expect(server.effects()).toHaveLength(2);
    const { error } = await client.request('tools/call', { name: 'send', arguments: { ending: 'protocol' } });
    expect(error).toEqual({ code: -32000, message: 'No such ticket.' });
    expect(textIn(await client.call('send', { ending: 'protocol' }))).toContain('No such ticket.');
    expect(server.effects()).toHaveLength(3);
  });

  test('a large result arrives whole, and a replay that was cut says so', async () => {
    const server = rawServer();
    const client = await wrap(server);
    for (const [bytes, note] of [
      [400_000, 'may be cut'],
      [4_000_000, 'was not kept'],
    ]) {
      const twins = await Promise.all([1, 2].map(() => client.call('send', { bytes })));
      const [whole, replay] = receiptIn(twins[0]).replayed ? twins.reverse() : twins;
      expect(whole.content[1].data).toHaveLength(bytes);
      expect(replay.content.filter(({ type }) => type !== 'text')).toEqual([]);
      expect([replay.isError, textIn(replay)]).toEqual([undefined, expect.stringContaining(note)]);
    }
    expect(server.effects()).toHaveLength(2);
  });

  test('a write in which the server dies is unknown, and the next call works', async () => {
    const server = rawServer();
    const client = await wrap(server);
    await client.request('resources/subscribe', { uri: 'a://b' });
    const lost = await client.call('send', { ending: 'die' });
    expect([lost.isError, (await recorded(lost)).status]).toEqual([true, 'unknown']);
    expect(textIn(lost)).toMatch(/status 3.*may or may not have happened/);
    expect(textIn(await client.call('send', { to: 'bo' }))).toBe('Done.');
    const retry = await client.call('send', { ending: 'die', _intent: { retry_of: receiptIn(lost).id } });
    expect(receiptIn(retry)).toMatchObject({ id: receiptIn(lost).id, status: 'unknown' });
    expect(server.effects()).toHaveLength(2);
    expect(server.received().filter((line) => line.includes('a://b'))).toHaveLength(2);
    expect((await client.request('tools/call', { name: 'look', arguments: { ending: 'die' } })).error.code).toBe(
      -32603,
    );
  });

  test('any name and schema works, and an odd tool takes no other down', async () => {
    const schemas = {
      'a.b': { $ref: 'https://example.com/other.json' },
      a_b: {
        type: 'object',
        properties: { v: { type: 'text' }, w: { type: 'string', default: null, pattern: '(?<=a)(' } },
      },
      A_B: { type: 'object', properties: { _intent: { type: 'string' } }, required: ['_intent'] },
      '../../out ${x}\n': { type: 'array' },
      ['__proto__']: { anyOf: [{ required: ['a'] }, { required: ['_intent'] }, {}] },
      [`${'long'.repeat(50)}`]: null,
      日本語: { type: 'object', properties: { free: { type: 'object' } } },
    };
    const tools = Object.entries(schemas).map(([name, inputSchema]) => ({ name, inputSchema }));
    const server = rawServer([null, { description: 'No name.' }, ...tools, tool('taken')]);
    writeWorkspace({ 'policies/odd.taken.allow.yaml': 'rules: []\n' }, dir);
    const client = await startWrap(['--dir', dir, '--name', 'odd', '--', ...server.command]);
    expect((await client.request('tools/list')).result.tools).toHaveLength(tools.length + 3);
    for (const { name } of tools) {
      const args = name === 'A_B' ? { _intent: 'its own' } : { free: { any: 1 } };
      expect(textIn(await client.call(name, args)), name).toBe('Done.');
      expect(JSON.parse(server.effects().at(-1)).params).toEqual({ name, arguments: args });
    }
    expect(textIn(await client.call('taken'))).toContain('odd.taken.allow.yaml exists');
    expect(server.effects()).toHaveLength(tools.length);
    expect(Object.keys(JSON.parse(readFileSync(join(dir, 'wrapped/odd.json'), 'utf8')))).toContain('__proto__');
  });
}
