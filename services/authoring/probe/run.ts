import { setTimeout as sleep } from 'node:timers/promises';
import type { Connector } from '../../connectors/connector.ts';
import type { Finding, ProviderResponse, RenderedRequest } from '../../contract/provider.ts';
import { steadyNow } from '../../contract/steady-time.ts';
import type { Action, Scope } from '../../kernel/catalog.ts';
import { readLookup, readOwnFinding, readReply, unanswered } from '../../kernel/execution/outcome.ts';
import { type Judgement, judgeReplay } from './replay.ts';

type Checks = Record<'request' | 'key' | 'lookup', Judgement>;

export interface Sample {
  action: Action;
  scope: Scope & { ref: string };
  request: RenderedRequest;
}

const lookupGapMs = 500;
const evidenceLengthMax = 300;

const skipped = (detail: string): Judgement => ({ result: 'skipped', detail });

/**
 * Tests an action's claims directly on its provider, bypassing the ledger and the policies. The answer holds no secret.
 */
export async function probe(connector: Connector, { action, scope, request }: Sample, waitMs: number): Promise<Checks> {
  const { lookup, connector: spec } = action.execution;
  const canLookUp = lookup !== null || spec.ownLookup !== null;
  const firstSentAt = Date.now();
  const call = () => ({ ref: scope.ref, deadline: steadyNow() + spec.timeoutMs, traceparent: null });

  async function send() {
    const reply = await connector.send(request, { ...call(), unprotected: true });
    return { reply, read: readReply(action, scope, reply) };
  }

  async function lookUp(accepted: ProviderResponse | null): Promise<Finding> {
    if (lookup === null) {
      const finding = await connector.lookup?.(request, { ...call(), firstSentAt, accepted });
      return readOwnFinding(action, scope, finding ?? unanswered('the connector has no lookup'));
    }
    const seen = { ...scope, accepted };
    const asking = lookup.request(seen);
    if (!asking.ok || !connector.read) return unanswered('its request could not be made');
    return readLookup(action, lookup, seen, await connector.read(asking.value, call()));
  }

  async function judgeLookup(accepted: ProviderResponse | null): Promise<Judgement> {
    const since = performance.now();
    let saidAbsent = false;
    for (;;) {
      const { outcome, detail } = await lookUp(accepted);
      const waitedMs = Math.round(performance.now() - since);
      if (outcome === 'found' || outcome === 'pending') {
        const absentAfterMs = lookup?.absentAfterMs ?? spec.ownLookup?.absentAfterMs ?? Number.POSITIVE_INFINITY;
        if (saidAbsent && waitedMs > absentAfterMs) {
          return { result: 'fault', detail: `It said "absent" for up to ${waitedMs} ms, longer than absent_after.` };
        }
        return { result: 'ok', detail: `It found the effect after ${waitedMs} ms, and not before the send.` };
      }
      saidAbsent ||= outcome === 'absent';
      if (outcome === 'failed' || waitedMs >= waitMs) {
        const result = accepted === null ? 'fault' : 'unproved';
        return {
          result,
          detail: `It has not found the effect after ${waitedMs} ms. Its last answer: ${outcome}, ${detail}.`,
        };
      }
      await sleep(lookupGapMs);
    }
  }

  if (canLookUp && (await lookUp(null)).outcome === 'found') {
    const detail = 'It found an effect before any was sent. Give a new sample, or mend lookup.found.';
    return {
      request: skipped('Nothing was sent.'),
      key: skipped('Nothing was sent.'),
      lookup: { result: 'fault', detail },
    };
  }

  const first = await send();
  const { outcome, detail, response } = first.read;
  if (outcome !== 'succeeded' && outcome !== 'pending') {
    const body = response ? ` ${JSON.stringify(response.body).slice(0, evidenceLengthMax)}` : '';
    const notAccepted = skipped('The request was not accepted.');
    return {
      request: { result: 'fault', detail: `${outcome}: ${detail}.${body}` },
      key: notAccepted,
      lookup: notAccepted,
    };
  }
  const result = detail.endsWith('the result template could not be evaluated') ? 'fault' : 'ok';

  const found = canLookUp ? await judgeLookup(response ?? null) : skipped('The action has no lookup.');
  let key = skipped('No provider key is declared, so the sample was sent once.');
  if (spec.keyWindowMs !== null) {
    const { reply, read } = await send();
    const second = { ...reply, outcome: read.outcome, detail: read.detail };
    key = judgeReplay(request, scope.ref, { ...first.reply, detail }, second);
  }
  return { request: { result, detail: `${outcome}: ${detail}.` }, key, lookup: found };
}
