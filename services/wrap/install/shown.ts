import type { Json } from '../../contract/json.ts';
import { type Entry, isPlainUrl } from './entry.ts';
import { wrapWordsOf } from './wrap-words.ts';

// Nothing tells a secret from another value. So a change shows names and the wrap's own words, and hides the rest.

const hidden = '…';

function shownUrl(url: string): string {
  const origin = /^https?:\/\/[\w.:[\]-]+\//i.exec(url)?.[0] ?? '';
  return isPlainUrl(url) ? url : `${url.includes('@') ? '' : origin}${hidden}`;
}

function shownArgs(entry: Entry): string[] {
  const words = wrapWordsOf(entry);
  if (!words) return entry.args?.length ? [hidden] : [];
  const own = words.own.map((word, at) =>
    words.own[at - 1] === '--header' || word.startsWith('--header=') ? hidden : word,
  );
  const shown = [...words.launcher.slice(1), 'wrap', ...own, ...words.server.slice(0, 1)];
  return [
    ...shown.map((word) => (word.includes('://') ? shownUrl(word) : word)),
    ...(words.server.length > 1 ? [hidden] : []),
  ];
}

function linesOf(entry: Entry): string[] {
  const names = (members?: object) => members && Object.fromEntries(Object.keys(members).map((name) => [name, hidden]));
  const members: Record<string, Json | undefined> = {
    type: entry.type,
    command: entry.command,
    url: entry.url && shownUrl(entry.url),
    args: entry.args && shownArgs(entry),
    headers: names(entry.headers),
    env: names(entry.env),
  };
  return Object.entries(members).flatMap(([name, value]) => (value ? `"${name}": ${JSON.stringify(value)}` : []));
}

/** The members that differ, as the lines of a diff. */
export function shownChange(before: Entry, after: Entry): string[] {
  const [was, is] = [linesOf(before), linesOf(after)];
  return [
    ...was.filter((line) => !is.includes(line)).map((line) => `- ${line}`),
    ...is.filter((line) => !was.includes(line)).map((line) => `+ ${line}`),
  ];
}
