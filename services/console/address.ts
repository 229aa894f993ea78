import { type Query, queryText } from './session.ts';

/** Where the console is: `#/<section>/<id>?<query>`. It is all in the fragment, which no server or proxy logs. */
export interface Address {
  section: string;
  id: string | undefined;
  query: Record<string, string | undefined>;
}

export function currentAddress(): Address {
  const [, section, id, query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { section: section || 'inbox', id: id || undefined, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const addressOf = (path: string, query: Query = {}): string => `#/${path}${queryText(query)}`;

/** Only such an id goes into a request's path, so a crafted link cannot aim the token at another route. */
export const isId = (text: string): boolean => /^\w+$/.test(text);
