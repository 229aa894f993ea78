import type { Reading, Reply } from '../../contract/provider.ts';
import type { Exchange } from './exchange.ts';

/** A provider that asks for more than a day has made a slip, such as milliseconds for seconds. */
const retryAfterMsMax = 24 * 60 * 60 * 1000;

const outcomeWithoutAnswer = { unsent: 'retry', unsendable: 'failed', lost: 'uncertain' } as const;

/** The contract's outcome table. `final` is null unless a provider key went with the request. */
export function replyOf(exchange: Exchange, final: readonly number[] | null): Reply {
  if (exchange.kind !== 'answered') return { outcome: outcomeWithoutAnswer[exchange.kind], detail: exchange.detail };
  const { response, flaw } = exchange;
  const { status } = response;
  const verdict = final?.includes(status) === true;
  const reply: Reply = {
    outcome: outcomeOf(status, final !== null && !verdict),
    detail: flaw === null ? `${status}` : `${status}, ${flaw}`,
    response,
  };
  if (verdict) reply.verdict = true;
  if (flaw !== null) reply.bodyIsLost = true;
  const retryAfterMs = retryAfterMsOf(response.headers);
  if (retryAfterMs !== undefined) reply.retryAfterMs = retryAfterMs;
  return reply;
}

/** Part of a body proves nothing, so it is no answer. */
export function readingOf(exchange: Exchange): Reading {
  if (exchange.kind !== 'answered') return { error: exchange.detail };
  const { response, flaw } = exchange;
  return flaw === null ? { response } : { error: `${response.status}, ${flaw}` };
}

function outcomeOf(status: number, conflictMayBeOurs: boolean): Reply['outcome'] {
  if (status >= 200 && status < 300) return 'succeeded';
  if (status === 408 || status === 429) return 'retry';
  if (status === 409 && conflictMayBeOurs) return 'uncertain';
  return status >= 400 && status < 500 ? 'failed' : 'uncertain';
}

function retryAfterMsOf(headers: Record<string, string>): number | undefined {
  const value = headers['retry-after']?.trim();
  if (value === undefined) return undefined;
  let waitMs = Number.NaN;
  if (/^\d+(\.\d+)?$/.test(value)) waitMs = Number(value) * 1000;
  // A date is on the provider's clock, so it is measured from the provider's own `Date`.
  else if (/^[A-Za-z]{3}/.test(value)) waitMs = Date.parse(value) - (Date.parse(headers.date ?? '') || Date.now());
  return Number.isNaN(waitMs) ? undefined : Math.min(Math.max(0, Math.ceil(waitMs)), retryAfterMsMax);
}
