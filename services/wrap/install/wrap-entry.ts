import { existsSync } from 'node:fs';
import { type Entry, isPlainUrl, LeftAlone, ownVariables } from './entry.ts';
import type { JsonText } from './json-edits.ts';
import { wrapWordsOf } from './wrap-words.ts';

export interface Launcher {
  node: string;
  program: string;
  /** For each wrap, such as `--observe`. */
  options: string[];
}

const urlVariable = 'MCP_SERVER_URL';
/** These mean the same for a command. Any other member, such as `oauth` or `headersHelper`, may be about the URL. */
const knownBesideUrl =
  /^(type|url|headers|name|description|disabled|enabled|timeout|alwaysLoad|alwaysAllow|autoApprove|gallery|version)$/;

function wrapCommand(entry: Entry, text: JsonText, { node, program, options }: Launcher): void {
  const { type = 'stdio', command = '', env = {} } = entry;
  if (type !== 'stdio') throw new LeftAlone('it has a command, and its type is not stdio');
  if (entry.sandboxEnabled) throw new LeftAlone("the client's sandbox would keep the wrap from its ledger");
  if (entry.dev) throw new LeftAlone('it is in development mode, where the client would debug the wrap');
  if (command === '' || command.startsWith('~') || (/\s/.test(command) && !existsSync(command)))
    throw new LeftAlone('its command needs a shell. Give the path of a program, and put its arguments in "args"');
  const own = ownVariables.find((name) => name in env);
  if (own) throw new LeftAlone(`the wrap would take ${own} for itself`);
  if (/(^|\s)(-r|--(inspect|require|import|(experimental-)?loader))/.test(String(env.NODE_OPTIONS)))
    throw new LeftAlone('its NODE_OPTIONS would load code or a debugger into the wrap');

  const words = [program, 'wrap', ...options, '--', command];
  text.set(['command'], node);
  if (entry.args) text.prepend(['args'], words);
  else text.addAfter(['command'], 'args', words);
}

/** Headers, and a URL that may hold a secret, go into `env`. Other users can read a process's arguments. */
function wrapUrl(entry: Entry, text: JsonText, { node, program, options }: Launcher): void {
  const { type = 'http', url = '', headers = {} } = entry;
  if (type === 'sse' || /\/sse\/?(\?|$)/.test(url))
    throw new LeftAlone('the wrap does not speak the older SSE transport');
  if (!/^(streamable-)?http$/.test(type) || !/^(https?:\/\/|\$\{)/i.test(url))
    throw new LeftAlone('it is not reached by Streamable HTTP');
  const unknown = Object.keys(entry).find((name) => !knownBesideUrl.test(name));
  if (unknown) throw new LeftAlone(`the wrap has nothing like its "${unknown}"`);
  const moved = Object.keys(headers).map((name) => ({
    name,
    variable: `MCP_HEADER_${name.toUpperCase().replaceAll('-', '_')}`,
  }));
  const isSendable = Object.entries(headers).every(([name, value]) => /^[\w-]+$/.test(name) && /^[ -~]*$/.test(value));
  if (!isSendable || new Set(moved.map(({ variable }) => variable)).size < moved.length)
    throw new LeftAlone('one of its headers is given twice, or is not plain ASCII');

  if (entry.type) text.set(['type'], 'stdio');
  text.set(['url'], node);
  text.rename(['url'], 'command');
  text.addAfter(['command'], 'args', [
    ...[program, 'wrap', ...options],
    ...moved.flatMap(({ name, variable }) => ['--header-env', `${name}=${variable}`]),
    ...(isPlainUrl(url) ? [url] : ['--url-env', urlVariable]),
  ]);
  for (const { name, variable } of moved) text.rename(['headers', name], variable);
  if (entry.headers) text.rename(['headers'], 'env');
  if (isPlainUrl(url)) return;
  if (entry.headers) text.prepend(['env'], [[urlVariable, url]]);
  else text.addAfter(['args'], 'env', { [urlVariable]: url });
}

/** Throws `LeftAlone`. An entry that is wrapped stays so, and follows Node or intentd to a new path. */
export function wrapEntry(entry: Entry, text: JsonText, launcher: Launcher): void {
  const words = wrapWordsOf(entry);
  if (words?.isInstalled) {
    if (words.launcher[0] !== launcher.node) text.set(['command'], launcher.node);
    if (words.launcher[1] !== launcher.program) text.set(['args', 0], launcher.program);
  }
  if (words) return;
  if ('command' in entry === 'url' in entry) throw new LeftAlone('it needs either a "command" or a "url"');
  if ('command' in entry) wrapCommand(entry, text, launcher);
  else wrapUrl(entry, text, launcher);
}
