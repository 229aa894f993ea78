import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { OAuthClientInformationMixed, OAuthDiscoveryState, OAuthTokens } from '@modelcontextprotocol/client';
import { privatePath, replaceFile } from '../private-files.ts';

/** One sign-in to one server. It names its authorization server, so that its refresh token goes to no other. */
export interface SignIn {
  /** Random, and the same after a refresh. */
  id: string;
  discovery: OAuthDiscoveryState;
  resource: string | undefined;
  client: OAuthClientInformationMixed;
  tokens: OAuthTokens;
}

export const signInFolder = (url: URL): string => privatePath('sign-ins', hash('sha256', url.href).slice(0, 32));
const fileOf = (url: URL): string => join(signInFolder(url), 'tokens.json');

/** Read for each request, since another wrap may have refreshed it. A damaged file is mended by signing in. */
export function readSignIn(url: URL): SignIn | undefined {
  try {
    const signIn: SignIn = JSON.parse(readFileSync(fileOf(url), 'utf8'));
    return typeof signIn.tokens.access_token === 'string' ? signIn : undefined;
  } catch {
    return undefined;
  }
}

export const writeSignIn = (url: URL, signIn: SignIn): void => replaceFile(fileOf(url), JSON.stringify(signIn));

/** Stands for the account that a wrap talks as. It is no secret, outlasts refreshes, and changes with each sign-in. */
export const signInIdOf = (url: URL): string | undefined => readSignIn(url)?.id;
