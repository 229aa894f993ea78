import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { Fault } from '../../contract/fault.ts';
import { plain } from '../../contract/plain.ts';
import { defaultDir } from '../../contract/wraps/host.ts';
import type { WrapOptions } from '../../wrap/run.ts';
import { fields, print } from '../output.ts';

interface Options {
  dir?: string;
  name?: string;
  observe?: boolean;
  wait?: number;
  header?: string[];
  tokenEnv?: string;
  console?: boolean;
  accept?: string;
}

function serverName(text: string): string {
  if (/^[A-Za-z][\w-]{0,39}$/.test(text)) return text;
  throw new InvalidArgumentError('It must be at most 40 ASCII letters, digits, _ and -, and start with a letter.');
}

function seconds(text: string): number {
  if (/^\d{1,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number of seconds.');
}

function headersOf({ header = [], tokenEnv }: Options): Record<string, string> {
  const token = tokenEnv && process.env[tokenEnv]?.trim();
  if (tokenEnv && !token) throw new Fault(`The environment variable ${tokenEnv} is not set.`, 2);
  const pairs = [...header, ...(token ? [`Authorization: Bearer ${token}`] : [])].map((line) => {
    const [, name, value = ''] = /^([\w-]+):[ \t]*([ -~]*)$/.exec(line) ?? [];
    if (!name) throw new Fault('A header is written as "Name: value", and it and a token are printable ASCII.', 2);
    return [name.toLowerCase(), value];
  });
  return Object.fromEntries(pairs);
}

function targetOf(words: string[], options: Options): WrapOptions['target'] {
  const [first] = words;
  if (!first) throw new Fault('Name the server: intentd wrap -- <command> [arguments], or intentd wrap <url>.', 2);
  if (!/^https?:\/\//i.test(first)) {
    if (options.header || options.tokenEnv) throw new Fault('--header and --token-env go with a URL.', 2);
    return { command: words };
  }
  if (words.length > 1) throw new Fault('A URL takes no arguments. Put the options before it.', 2);
  if (!URL.canParse(first)) throw new Fault('The URL is not valid.', 2);
  return { url: new URL(first), headers: headersOf(options) };
}

async function showConsole(dir: string): Promise<void> {
  const { url, token, link } = await (await import('../../wrap/console.ts')).openConsole(dir);
  print(`The console of ${dir}, signed in as its operator:\n\n  ${link}\n`);
  print(`For commands such as "intentd receipts":\n\n  export INTENTD_URL=${url} INTENTD_TOKEN=${token}\n`);
  print('The service stays up until you press Ctrl-C and its last wrap has ended.');
}

async function accept(dir: string, server: string, tools: string[]): Promise<void> {
  const accepted = await (await import('../../features/wraps/accept.ts')).acceptChanges(dir, server, tools);
  if (accepted.length === 0) print(`No tool of ${server} has changed.`);
  for (const { tool, changes, notes } of accepted) {
    const rows = changes.flatMap(({ member, was, now }) => [
      [`  ${member} was`, JSON.stringify(was)] as const,
      [`  ${member} is`, JSON.stringify(now)] as const,
    ]);
    print([`Accepted ${plain(tool)}.`, fields(rows), ...notes.map((note) => `  ${plain(note)}`)].join('\n'));
  }
}

async function wrap(words: string[], options: Options): Promise<void> {
  const dir = resolve(options.dir ?? defaultDir());
  if (options.accept) return accept(dir, options.accept, words);
  if (options.console && words.length > 0) throw new Fault('--console takes no server.', 2);
  if (options.console) return showConsole(dir);
  const { name, observe = false, wait } = options;
  const target = targetOf(words, options);
  const waitMs = wait === undefined ? undefined : wait * 1000;
  const status = await (await import('../../wrap/run.ts')).runWrap({ target, dir, name, observe, waitMs });
  process.stdout.write('', () => process.exit(status));
}

export function registerWrap(program: Command): void {
  program
    .command('wrap')
    .description('Stand in for an MCP server on stdio, and stop its duplicate writes.')
    .argument('[server...]', "the server's command and arguments after --, or its URL")
    .option('--dir <workspace>', 'the workspace folder (default: ~/.intentd-wrap)')
    .option('--name <name>', 'the first word of its actions; wraps of one name share their keys', serverName)
    .option('--observe', 'record the writes, and stop none')
    .option('--wait <seconds>', 'how long a held call waits for its approval', seconds)
    .option('--token-env <variable>', 'for a URL: the variable that holds its bearer token')
    .option('--header <header>', 'for a URL: "Name: value"; repeatable', (line, all: string[] = []) => [...all, line])
    .addOption(new Option('--console', "open the workspace's console, signed in").conflicts('accept'))
    .option('--accept <name>', "accept a server's changed tools: all, or those named after it")
    .passThroughOptions()
    .action(wrap);
}
