import { isJsonObject, type Json } from '../../contract/json.ts';
import type { RenderedRequest, Reply } from '../../contract/provider.ts';

export interface Judgement {
  /** `unproved`: the provider's replies show neither that the claim holds nor that it does not. */
  result: 'ok' | 'fault' | 'unproved' | 'skipped';
  detail: string;
}

const idName = /(^|[_-])(id|uuid|sid|number|ts)$|[a-z]I[dD]$|^I[dD]$/;
/** These ids identify one request and not its effect, so they differ on a replay too. */
const exchangeName = /request|trace|span|correlation/i;
const depthMax = 6;

/** The ids in a reply that the provider made up, by their path. One that we sent would be equal in any case. */
function idsIn(value: Json, sent: string, path: readonly string[] = []): [string, string][] {
  if (typeof value === 'object' && value !== null) {
    if (path.length >= depthMax) return [];
    return Object.entries(value).flatMap(([name, member]) => idsIn(member, sent, [...path, name]));
  }
  const name = path.at(-1) ?? '';
  const isId = value !== null && typeof value !== 'boolean' && idName.test(name) && !exchangeName.test(path.join('.'));
  return isId && !wasSent(`${value}`, sent) ? [[path.join('.'), `${value}`]] : [];
}

function wasSent(value: string, sent: string): boolean {
  const literal = value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(`(?<![\\w-])${literal}(?![\\w-])`).test(sent) || sent.includes(`=${encodeURIComponent(value)}&`);
}

/** Whether two replies to the same request, under one `ref`, describe the same effect. */
export function judgeReplay(request: RenderedRequest, ref: string, first: Reply, second: Reply): Judgement {
  if (second.outcome !== 'succeeded' && second.outcome !== 'pending') {
    return { result: 'unproved', detail: `The second send was not replayed: it got "${second.detail}".` };
  }
  if ('sql' in request) {
    return second.detail === first.detail
      ? { result: 'fault', detail: 'The statements ran twice.' }
      : { result: 'ok', detail: 'The second send found its ref in intentd_effects.' };
  }
  const sent = `${'http' in request ? `${request.http.path}& ${request.http.body}&` : JSON.stringify(request)} ${ref}`;
  const idsOf = ({ response }: Reply) => {
    const body = response?.body ?? null;
    return idsIn({ ...(isJsonObject(body) ? body : { body }), ...locationOf(response?.headers) }, sent);
  };
  const earlier = new Map(idsOf(first));
  const shared = idsOf(second).filter(([path]) => earlier.has(path));
  const changed = shared.find(([path, value]) => earlier.get(path) !== value);
  if (changed) return { result: 'fault', detail: `The replies differ in ${changed[0]}: the effect happened twice.` };

  const headers = Object.entries(second.response?.headers ?? {});
  if (headers.some(([name, value]) => /idempoten.*replay/.test(name) && value === 'true')) {
    return { result: 'ok', detail: 'The provider marked its second reply as a replay.' };
  }
  // Only an id near the top can be taken for the effect's own: a deeper one may be the account's.
  const own = shared.find(([path]) => /^((data|result|body)\.)?(id|uuid|sid|location_id)$/i.test(path));
  if (own) return { result: 'ok', detail: `Both replies have the same ${own[0].replace('location_id', 'Location')}.` };
  return { result: 'unproved', detail: 'The replies hold no id to compare. Count the effects at the provider.' };
}

function locationOf(headers: Record<string, string> = {}): Record<string, string> {
  return headers.location === undefined ? {} : { location_id: headers.location };
}
