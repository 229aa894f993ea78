import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';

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
  /** With its tokens. */
  ofAccount: string;
}

type Settings = [name: string, value: string | undefined][];

const secretName = /token|secret|key|password|credential|auth|cookie|(^|_)pat($|_)/i;

function namesOf(word: string, address: unknown, settings: Settings): ServerNames {
  const plain = settings.sort().filter(([name]) => !secretName.test(name));
  return { shared: named(word, [address, plain]), ofAccount: named(word, [address, settings]) };
}

/**
 * The digest covers what plainly makes another server: the arguments, and the variables that are named after it, such
 * as MEMORY_FILE_PATH. The rest of the environment only makes another instance.
 */
export function namesOfCommand(command: readonly string[], env: NodeJS.ProcessEnv): ServerNames {
  const word = wordOfCommand(command);
  const located = command.map((arg, index) => {
    const value = arg.replace(/^--?[\w-]+=/, '');
    const isPath = value.startsWith('.') || (value !== '' && (index > 0 || value.includes('/')) && existsSync(value));
    return isPath ? arg.slice(0, -value.length) + resolve(value) : arg;
  });
  const prefix = `${word.split('-')[0]?.toUpperCase()}_`;
  const variables = Object.entries(env).filter(([name]) => name.startsWith(prefix));
  return namesOf(word, located, variables);
}

export function namesOfUrl(url: URL, headers: Record<string, string>): ServerNames {
  const word = url.hostname.split('.').map(wordIn).find(Boolean) ?? 'server';
  return namesOf(word, url.href, Object.entries(headers));
}
