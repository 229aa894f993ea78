import { challengeOf } from '../oauth/challenge.ts';
import { HttpClient } from '../relay/http-client.ts';
import { type Entry, LeftAlone } from './entry.ts';

const askMsMax = 3000;

async function isClosed(url: URL): Promise<boolean> {
  const challenge = await challengeOf(new HttpClient(), url, askMsMax);
  if (challenge === undefined) return false;
  return (await import('../oauth/grants.ts')).isClosedToNewClients(url, challenge, askMsMax);
}

/**
 * Some servers let only the clients that they know sign in, and a wrap would lock the user out of one. Only the server
 * can say so. It is asked once, and one that does not answer is taken to be open.
 */
export function signInCheck(): (entry: Entry) => Promise<void> {
  const answers = new Map<string, Promise<boolean>>();
  return async ({ url, headers = {} }) => {
    const hasCredential = Object.keys(headers).some((name) => /auth|key|token/i.test(name));
    if (!url || hasCredential || url.includes('${') || !URL.canParse(url)) return;
    if (!answers.has(url))
      answers.set(
        url,
        isClosed(new URL(url)).catch(() => false),
      );
    if (await answers.get(url))
      throw new LeftAlone('its server lets no new OAuth client register. Give it a token in "headers" to wrap it');
  };
}
