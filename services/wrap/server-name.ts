import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { volatileVariable } from './instance.ts';

const wordLengthMax = 20;
const digestLength = 8;
/** These start a server, or are a file in any server, and so do not say which one it is. */
const commonWord =
  /^(npx|npm|pnpm|yarn|bunx?|node|deno|tsx|uvx?|pipx|python[\d-]*|docker|podman|run|exec|dlx|env|(ba)?sh|java|dotnet|go|index|main|cli|dist|build|src|bin|lib|stdio|www|api)$/;

function wordIn(part: string): string {
  const bare = part.toLowerCase().replace(/(?<=.)[@:].*$|\.([cm]?[jt]s|py|jar|exe)$/, '');
  const words = bare.split(/[^a-z0-9]+/).filter((word) => word && word !== 'mcp' && word !== 'server');
  const word = words.join('-').slice(0, wordLengthMax).replace(/-$/, '');
  return /^[a-z]/.test(word) && !commonWord.test(word) ? word : '';
}

/** `npx -y @modelcontextprotocol/server-memory@latest` gives "memory", and so does `node /opt/memory/dist/index.js`. */
function wordOfCommand(command: readonly string[]): string {
  const [program = '', ...args] = command;
  const operands = args.filter((arg, index) => !arg.startsWith('-') && !/^(-e|--env|-v)$/.test(args[index - 1] ?? ''));
  const parts = [program.split('/').at(-1) ?? '', ...operands.flatMap((arg) => arg.split('/').reverse())];
  return parts.map(wordIn).find(Boolean) ?? 'server';
}

const named = (word: string, identity: unknown): string =>
  `${word}-${hash('sha256', JSON.stringify(identity)).slice(0, digestLength)}`;

/** The first word of a server's actions. */
export interface ServerNames {
  /** A new token leaves it as it is, so that the rules still apply and a retry is still known. */
  shared: string;
  /** With its tokens, and all its paths. */
  ofAccount: string;
}

type Settings = [name: string, value: string | undefined][];

const secretName = /token|secret|key|password|credential|auth|cookie|(^|_)pat($|_)/i;

const lasting = (settings: Settings): Settings =>
  settings.filter(([name]) => !secretName.test(name) && !volatileVariable.test(name));

/** With each argument that `isPath` resolved. */
const located = (command: readonly string[], isPath: (value: string, index: number) => boolean): string[] =>
  command.map((arg, index) => {
    const value = arg.replace(/^--?[\w-]+=/, '');
    return value.startsWith('.') || isPath(value, index) ? arg.slice(0, -value.length) + resolve(value) : arg;
  });

const isFile = (value: string, index: number): boolean =>
  value !== '' && (index > 0 || value.includes('/')) && existsSync(value);

/** A server may make its data's file or folder itself, and must have the same name afterwards. */
const isProgram = (value: string, index: number): boolean =>
  isFile(value, index) && (index === 0 || /\.([cm]?[jt]s|py|jar|sh|rb)$/.test(value));

/**
 * The digest covers what plainly makes another server: the arguments, and the variables that are named after it, such
 * as MEMORY_FILE_PATH. The rest of the environment only makes another instance.
 */
export function namesOfCommand(command: readonly string[], env: NodeJS.ProcessEnv): ServerNames {
  const word = wordOfCommand(command);
  const prefix = `${word.split('-')[0]?.toUpperCase()}_`;
  const variables = Object.entries(env)
    .filter(([name]) => name.startsWith(prefix))
    .sort();
  return {
    shared: named(word, [located(command, isProgram), lasting(variables)]),
    ofAccount: named(word, [located(command, isFile), variables]),
  };
}

export function namesOfUrl(url: URL, headers: Record<string, string>): ServerNames {
  const word = url.hostname.split('.').map(wordIn).find(Boolean) ?? 'server';
  const sent = Object.entries(headers).sort();
  return { shared: named(word, [url.href, lasting(sent)]), ofAccount: named(word, [url.href, sent]) };
}
