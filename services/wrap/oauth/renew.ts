import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Fault } from '../../contract/fault.ts';
import { openInBrowser } from '../browser.ts';
import { makePrivateFolder, replaceFile } from '../private-files.ts';
import type { RenewalOrder } from './renewal.ts';
import { readSignIn, signInFolder, writeSignIn } from './store.ts';

const lookEveryMs = 200;

export interface Surroundings {
  /** Gives nothing if the folder is locked. The lock lasts as long as the process. */
  lock(folder: string): Promise<unknown>;
  onLink(link: string): void;
}

/** Replaces the rejected token, one process at a time: a refresh token that is used twice may end its whole grant. */
export async function renew(order: RenewalOrder, { lock, onLink }: Surroundings): Promise<void> {
  const url = new URL(order.url);
  const folder = signInFolder(url);
  const linkFile = join(folder, 'link');
  makePrivateFolder(folder);

  let isAskedElsewhere = false;
  while (!(await lock(folder))) {
    if (!isAskedElsewhere && existsSync(linkFile)) {
      isAskedElsewhere = true;
      onLink(readFileSync(linkFile, 'utf8'));
    }
    await sleep(lookEveryMs);
  }
  rmSync(linkFile, { force: true });
  const stored = readSignIn(url);
  const isRefreshed = order.by !== 'sign-in' && stored?.tokens.access_token !== order.used?.token;
  if (stored && (stored.id !== order.used?.id || isRefreshed)) return;
  if (isAskedElsewhere) throw new Fault('the sign-in that another window began was not finished');

  const { refreshed, signedIn } = await import('./grants.ts');
  const fresh = stored && order.by !== 'sign-in' && (await refreshed(stored));
  if (fresh) return writeSignIn(url, fresh);
  if (order.by === 'refresh') throw new Fault('the sign-in has ended');
  try {
    await signedIn(url, {
      challenge: order.challenge,
      earlierScope: stored?.tokens.scope,
      keep: (signIn) => writeSignIn(url, signIn),
      show(link) {
        replaceFile(linkFile, link);
        onLink(link);
        openInBrowser(link);
      },
    });
  } finally {
    rmSync(linkFile, { force: true });
  }
}
