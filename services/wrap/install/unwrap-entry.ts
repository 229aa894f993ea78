import { type Entry, LeftAlone, ownVariables } from './entry.ts';
import type { JsonText } from './json-edits.ts';
import { optionsIn, type WrapWords, wrapWordsOf } from './wrap-words.ts';

function unwrapCommand(entry: Entry, text: JsonText, [command = '', ...args]: string[]): void {
  text.set(['command'], command);
  for (let left = entry.args?.length ?? 0; left > args.length; left--) text.remove(['args', 0]);
  if (args.length === 0 && !/\/[/*]/.test(text.textAt(['args']))) text.remove(['args']);
  // The server must not get the token of a shared service.
  for (const name of ownVariables) if (name in (entry.env ?? {})) text.remove(['env', name]);
}

function unwrapUrl(entry: Entry, text: JsonText, words: WrapWords): void {
  const values = optionsIn(words);
  const { env = {} } = entry;
  const valueIn = (variable: string): string => {
    const value = env[variable];
    if (typeof value !== 'string') throw new LeftAlone('its wrap reads a variable that is not in its "env"');
    return value;
  };
  const { 'url-env': urlVariable, 'token-env': tokenVariable } = values;
  const url = urlVariable ? valueIn(urlVariable) : (words.server[0] ?? '');
  const renamed = new Map<string, string>();
  const added = (values.header ?? []).map((line) => line.split(/:\s*(.*)/, 2) as [string, string]);
  if (tokenVariable) added.push(['Authorization', `Bearer ${valueIn(tokenVariable)}`]);
  for (const [name = '', variable = ''] of (values['header-env'] ?? []).map((pair) => pair.split('='))) {
    const value = valueIn(variable);
    if (renamed.has(variable)) added.push([name, value]);
    else renamed.set(variable, name);
  }

  text.remove(['args']);
  text.set(['command'], url);
  text.rename(['command'], 'url');
  if (entry.type) text.set(['type'], 'http');
  else if (!words.isInstalled) text.addAfter(['url'], 'type', 'http');
  if (renamed.size + added.length === 0) return void (entry.env && text.remove(['env']));
  if (entry.env) text.rename(['env'], 'headers');
  else text.addAfter(['url'], 'headers', {});
  // Any other variable was for the wrap, and must not be sent as a header.
  for (const variable of Object.keys(env)) if (!renamed.has(variable)) text.remove(['headers', variable]);
  for (const [variable, name] of renamed) text.rename(['headers', variable], name);
  text.prepend(['headers'], added);
}

/** Takes the wrap out, whether `--install` or a person put it in. Throws `LeftAlone`. */
export function unwrapEntry(entry: Entry, text: JsonText, clientTakesUrls: boolean): void {
  const words = wrapWordsOf(entry);
  if (!words) return;
  if (words.launcher.length > 1 && !/(^|\/)(node[^/]*|npx)$/.test(entry.command ?? ''))
    throw new LeftAlone('another program starts its wrap');
  const [first] = words.server;
  if (optionsIn(words)['url-env'] || /^https?:\/\//i.test(first ?? '')) {
    if (!clientTakesUrls && !words.isInstalled) throw new LeftAlone('this client reaches a URL only through a command');
    unwrapUrl(entry, text, words);
  } else if (first) unwrapCommand(entry, text, words.server);
  else throw new LeftAlone('its wrap names no server');
}
