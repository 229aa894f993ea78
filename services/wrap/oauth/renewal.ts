import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { readLines } from '../relay/lines.ts';

export interface RenewalOrder {
  url: string;
  /** The sign-in that was used, if there is one, and its access token. */
  used: { id: string; token: string } | undefined;
  /** The server's `WWW-Authenticate`. */
  challenge: string;
  /** `either` signs in if there is nothing to refresh. */
  by: 'refresh' | 'sign-in' | 'either';
}

/** `link` is a sign-in that now waits for the user. */
export type RenewalNews = { isRenewed: true } | { link: string } | { failure: string };

export interface Renewal {
  first: Promise<RenewalNews>;
  last: Promise<RenewalNews>;
}

const program = fileURLToPath(new URL('../../cli/wrap-renewal.js', import.meta.url));

/**
 * Tokens are renewed in a process of its own. Clients kill a wrap at any moment, and that must lose neither a refresh
 * token that has just been rotated nor a sign-in that the user is half way through.
 */
export function startRenewal(order: RenewalOrder): Renewal {
  const child = spawn(process.execPath, [program], { detached: true, stdio: ['pipe', 'pipe', 'ignore'] });
  child.stdin.on('error', () => {}).end(JSON.stringify(order));
  const last = new Promise<RenewalNews>((resolve) => {
    let news: RenewalNews = { failure: 'the process that signs in has ended' };
    readLines(child.stdout, (line) => {
      if (!('link' in JSON.parse(line))) news = JSON.parse(line);
    });
    child.on('error', ({ message }) => resolve({ failure: message })).on('close', () => resolve(news));
  });
  const first = new Promise<RenewalNews>((resolve) => readLines(child.stdout, (line) => resolve(JSON.parse(line))));
  return { first: Promise.race([first, last]), last };
}
