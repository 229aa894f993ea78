import { parseArgs } from 'node:util';
import { type Entry, LeftAlone } from './entry.ts';

const options = {
  dir: { type: 'string' },
  name: { type: 'string' },
  wait: { type: 'string' },
  observe: { type: 'boolean' },
  header: { type: 'string', multiple: true },
  'header-env': { type: 'string', multiple: true },
  'token-env': { type: 'string' },
  'url-env': { type: 'string' },
} as const;

/** The command line of an entry that is wrapped, in its parts. */
export interface WrapWords {
  /** What comes before `wrap`. */
  launcher: string[];
  /** The wrap's options, with any `--`. */
  own: string[];
  server: string[];
  /** It starts by the paths of Node and of intentd, as `--install` writes it. */
  isInstalled: boolean;
}

const isIntentd = (word = ''): boolean => /(^|\/)(intentd|dist\/cli\/main\.js)$/.test(word);

export function wrapWordsOf({ command = '', args = [] }: Entry): WrapWords | undefined {
  const words = [command, ...args];
  const at = words.findIndex((word, index) => word === 'wrap' && isIntentd(words[index - 1]));
  if (at < 0) return undefined;
  const rest = words.slice(at + 1);
  const end = parseArgs({ args: rest, options, strict: false, tokens: true }).tokens.find(
    ({ kind }) => kind !== 'option',
  );
  const start = end ? end.index + (end.kind === 'positional' ? 0 : 1) : rest.length;
  const isInstalled = at === 2 && /^\/.*\/node[^/]*$/.test(command) && /^\/.*\.js$/.test(args[0] ?? '');
  return { launcher: words.slice(0, at), own: rest.slice(0, start), server: rest.slice(start), isInstalled };
}

export function optionsIn({ own }: WrapWords) {
  try {
    return parseArgs({ args: own, options }).values;
  } catch {
    throw new LeftAlone('its wrap has an option that is not known');
  }
}
