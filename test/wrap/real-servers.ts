import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Client as NewClient } from '@modelcontextprotocol/client';
import { StdioClientTransport as NewTransport } from '@modelcontextprotocol/client/stdio';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as OldTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import * as types from '@modelcontextprotocol/sdk/types.js';
import { expect, onTestFinished, test } from 'vitest';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { envOf, node, textIn, wrapCommand } from './support.ts';

export const serverPath = (name) =>
  join(import.meta.dirname, `../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

const answers = {
  'roots/list': [types.ListRootsRequestSchema, { roots: [] }],
  'elicitation/create': [types.ElicitRequestSchema, { action: 'decline' }],
  'sampling/createMessage': [
    types.CreateMessageRequestSchema,
    { model: 'm', role: 'assistant', content: { type: 'text', text: 'Sampled.' } },
  ],
};

/** An official client, which notes what the server asks of it. */
export async function openClient(generation, [command, ...args], { env = {}, cwd = undefined, answering = answers }) {
  const [Client, Transport] = generation === 1 ? [OldClient, OldTransport] : [NewClient, NewTransport];
  const capabilities = { roots: {}, sampling: {}, elicitation: {} };
  const client = new Client({ name: 'test', version: '1' }, { capabilities, versionNegotiation: { mode: 'auto' } });
  const asked = [];
  for (const [method, [schema, answer]] of Object.entries(answering))
    client.setRequestHandler(generation === 1 ? schema : method, () => asked.push(method) && answer);
  await client.connect(new Transport({ command, args, env: envOf(env), cwd, stderr: 'ignore' }));
  const call = (name, args = {}, options = {}) =>
    client.callTool({ name, arguments: args }, ...(generation === 1 ? [undefined, options] : [options]));
  return { client, call, asked };
}

/** One that is closed when the test ends. */
export async function connect(generation, command, env = {}, answering = answers) {
  const session = await openClient(generation, command, { env, answering });
  onTestFinished(() => session.client.close());
  return session;
}

const scripts = {
  filesystem: async ({ call }, root) => [
    await call('create_directory', { path: join(root, 'a') }),
    await call('write_file', { path: join(root, 'a/e\u0301.txt'), content: 'one e\u0301\n' }),
    await call('edit_file', { path: join(root, 'a/e\u0301.txt'), edits: [{ oldText: 'one', newText: 'two' }] }),
    await call('move_file', { source: join(root, 'a/e\u0301.txt'), destination: join(root, 'b.txt') }),
    await call('move_file', { source: join(root, 'none'), destination: join(root, 'c.txt') }),
    await call('read_text_file', { path: join(root, 'b.txt') }),
    await call('read_text_file', {}),
    readdirSync(root),
  ],
  memory: async ({ call }) => [
    await call('create_entities', { entities: [{ name: 'Ada', entityType: 'person', observations: ['counts'] }] }),
    await call('add_observations', { observations: [{ entityName: 'Ada', contents: ['writes'] }], extra: 1 }),
    await call('add_observations', { observations: [{ entityName: 'Nobody', contents: ['x'] }] }),
    await call('delete_observations', { deletions: [{ entityName: 'Ada', observations: ['counts'] }] }),
    await call('read_graph'),
  ],
  async everything({ client, call, asked }) {
    const progress = [];
    const { resources } = await client.listResources();
    const onprogress = (step) => progress.push(step);
    return [
      resources,
      await client.readResource({ uri: resources[0].uri }),
      await client.listPrompts(),
      await client.getPrompt({ name: 'simple-prompt' }),
      await client.setLoggingLevel('debug'),
      await call('get-tiny-image'),
      await call('get-structured-content', { location: 'Chicago' }),
      await call('trigger-long-running-operation', { duration: 0.3, steps: 3 }, { onprogress }),
      // The client drops the last step if the result comes in the same read.
      progress[0],
      await call('gzip-file-as-resource', {
        name: 'a.gz',
        data: 'data:text/plain;base64,QUJD',
        outputType: 'resource',
      }),
      await call('trigger-sampling-request', { prompt: 'Say it.' }),
      await call('trigger-elicitation-request'),
      await until(() => new Set(asked).size === 3),
    ];
  },
};

export const lessOurs = (value) =>
  JSON.parse(JSON.stringify(value), (name, member) => {
    const isEmptyMeta = name === '_meta' && Object.keys(member).length === 0;
    return name === '_intent' || name === 'intentd/receipt' || isEmptyMeta ? undefined : member;
  });

export function realServers(dir) {
  const wrapped = (command) => wrapCommand(['--dir', dir, '--', ...command]);

  test.each(Object.keys(scripts).flatMap((name) => [1, 2].map((generation) => [name, generation])))(
    'the %s server behaves as it does bare, for the client of generation %i',
    async (name, generation) => {
      const root = writeWorkspace({});
      const command = [...node, serverPath(name), ...(name === 'filesystem' ? [root] : [])];
      const env = { MEMORY_FILE_PATH: join(root, 'graph'), EVERYTHING_RUN: root };
      async function transcript(session) {
        rmSync(root, { recursive: true });
        mkdirSync(root);
        // The everything server adds these once it knows the client.
        const isWhole = ({ tools }) => name !== 'everything' || tools.some((tool) => tool.name === 'get-roots-list');
        await until(async () => isWhole(await session.client.listTools()));
        const { client } = session;
        const about = [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()];
        return { about, tools: (await client.listTools()).tools, results: await scripts[name](session, root) };
      }
      const sessions = await Promise.all([command, wrapped(command)].map((each) => connect(generation, each, env)));
      const bare = await transcript(sessions[0]);
      const through = await transcript(sessions[1]);
      expect(lessOurs(through)).toEqual(lessOurs(bare));
      for (const { name, annotations, inputSchema } of through.tools)
        expect('_intent' in inputSchema.properties, name).toBe(!annotations.readOnlyHint);
      expect(JSON.stringify(through.results)).toContain('"status":"succeeded","replayed":false');

      if (name === 'memory') {
        const again = await sessions[1].call('create_entities', {
          entities: through.results[0].structuredContent.entities,
        });
        expect([again.isError, again.structuredContent]).toEqual([true, undefined]);
        expect(textIn(again)).toMatch(/^Not run\..*counts/s);
      }
      if (name === 'everything' && generation === 1) await expectTaskRunsOnce(sessions[1].client);
    },
  );

  async function expectTaskRunsOnce(client) {
    async function research() {
      const params = { name: 'simulate-research-query', arguments: { topic: 'tides' } };
      for await (const message of client.experimental.tasks.callToolStream(params)) {
        if (message.type === 'error') throw message.error;
        if (message.type === 'result') return message.result;
      }
    }
    const results = await Promise.all([research(), research()]);
    const [fresh, replay] = results.toSorted((a, b) => a.content.length - b.content.length);
    expect(replay.content).toEqual([expect.anything(), ...fresh.content]);
    expect(textIn(replay)).toContain('was not done again');
  }
}
