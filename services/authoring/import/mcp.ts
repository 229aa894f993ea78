import { mkdir } from 'node:fs/promises';
import type { Tool } from '@modelcontextprotocol/client';
import { type Server, Session } from '../../connectors/mcp/session.ts';
import { Fault } from '../../contract/fault.ts';
import type { JsonObject } from '../../contract/json.ts';
import { cleanText } from '../../kernel/json/clean.ts';
import { type Draft, fromEnv, literal, type Provider } from './draft.ts';
import { withKeysFromRef } from './provider-keys.ts';
import { paramsOfTool } from './schema.ts';
import { toolDefaults } from './tool-defaults.ts';

/** Long enough for `npx` to fetch a server first. */
const timeoutMs = 120_000;

interface Options {
  dir: string;
  env?: string[];
  tokenEnv?: string;
}

function readVariable(variable: string): string {
  const value = process.env[variable];
  if (!value) throw new Fault(`The environment variable ${variable} is not set.`, 2);
  return value;
}

/** How to reach the server now, and the same as a connector, in which secrets are named and not written. */
function serverOf([first = '', ...args]: readonly string[], options: Options): [Server, JsonObject] {
  const { dir, env = [], tokenEnv } = options;
  if (/^https?:\/\//i.test(first)) {
    if (args.length > 0 || env.length > 0) throw new Fault('A URL takes no arguments and no --env.', 2);
    if (!URL.canParse(first) || new URL(first).username) {
      throw new Fault('Give a valid URL with no credentials in it. Name a token with --token-env.', 2);
    }
    const headers = (read: typeof fromEnv): Record<string, string> =>
      tokenEnv ? { Authorization: `Bearer ${read(tokenEnv)}` } : {};
    const connector = { type: 'mcp', url: literal(first), ...(tokenEnv ? { headers: headers(fromEnv) } : {}) };
    return [{ url: first, headers: headers(readVariable) }, connector];
  }
  if (tokenEnv) throw new Fault('--token-env goes with a URL. Pass a variable to a command with --env.', 2);
  const variables = (read: typeof fromEnv) => Object.fromEntries(env.map((name) => [name, read(name)]));
  const connector = { type: 'mcp', command: literal(first), args: args.map(literal) };
  return [
    // In the workspace, where the executor will start it too.
    { command: first, args, env: variables(readVariable), cwd: dir },
    env.length > 0 ? { ...connector, env: variables(fromEnv) } : connector,
  ];
}

function draftOf({ name, description = '', inputSchema, annotations }: Tool): Draft {
  const notes: string[] = [];
  const execute = { tool: { name: literal(name), arguments: '${params}' } };
  const draft = {
    id: name,
    origin: `the tool ${name}`,
    description: cleanText(description, Infinity, []),
    params: paramsOfTool(inputSchema, notes),
    execute,
    notes,
    defaults: toolDefaults(annotations),
  };
  // A read takes a key only to look for what was done under it.
  return draft.defaults.kind === 'read' ? draft : withKeysFromRef(draft);
}

export async function readMcp(words: readonly string[], options: Options): Promise<Provider> {
  const [server, connector] = serverOf(words, options);
  await mkdir(options.dir, { recursive: true });
  const session = new Session(server, timeoutMs);
  try {
    const client = await session.ready;
    const tools = await session.listTools(client, timeoutMs);
    return {
      title: client.getServerVersion()?.name.replace(/^.*\/|[-_ ]?\b(mcp|server)\b/gi, '') ?? '',
      connector: () => connector,
      operations: [...tools.values()].map((tool) => ({
        id: tool.name,
        origin: `the tool ${tool.name}`,
        readsOnly: toolDefaults(tool.annotations).kind === 'read',
        draft: () => draftOf(tool),
      })),
    };
  } catch (error) {
    const { message, cause } = error as Error;
    const help =
      'url' in server ? '' : `\nThe command runs in ${options.dir}. Put -- before it, and do not quote it whole.`;
    throw new Fault(
      `The MCP server did not list its tools: ${message}${cause instanceof Error ? ` (${cause.message})` : ''}${help}`,
    );
  } finally {
    await session.close();
  }
}
