import { stat } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import type { Json } from '../../contract/json.ts';
import type { Finding, ProviderResponse } from '../../contract/provider.ts';
import { steadyNow } from '../../contract/steady-time.ts';
import type { ConnectorSpec } from '../../kernel/catalog.ts';
import { cleanJson, cleanText } from '../../kernel/json/clean.ts';
import { safeCauseOf } from '../cause.ts';
import type { Call, Connector } from '../connector.ts';
import { byDeadline, late, noReplyIn, remainingMs, tooLateToSend } from '../deadline.ts';
import { settingsOf, wrongKindOfRequest } from '../settings.ts';
import type { Context, Execute, Lookup } from './interface.ts';

const Settings = z.object({ path: z.string() });

/** As much as an HTTP reply may hold. */
const resultBytesMax = 4 * 1024 * 1024;
const detailLengthMax = 200;

const common = { result: z.unknown().optional(), detail: z.string().optional() };
const Answer = z.object({
  ...common,
  outcome: z.enum(['succeeded', 'pending', 'failed', 'retry', 'uncertain']),
  retryAfterMs: z.number().nonnegative().optional(),
  verdict: z.boolean().optional(),
});
const Found = z.object({ ...common, outcome: z.enum(['found', 'failed', 'pending', 'absent', 'inconclusive']) });

/** The HTTP status that means the same. */
const statusByOutcome = { succeeded: 200, pending: 202, failed: 400, retry: 429, uncertain: 500 };

export async function open(spec: ConnectorSpec): Promise<Connector> {
  const { execute, lookup } = await load(spec);
  // Both are cut to size here, and a cut through a credential would leave its start behind.
  const secretsOf = ({ credential }: Call) => (credential ? [...spec.secrets, ...credential.secrets] : spec.secrets);
  const responseOf = (status: number, result: unknown, call: Call): ProviderResponse => ({
    status,
    headers: {},
    body: cleanJson(result, resultBytesMax, secretsOf(call)),
  });
  const detailOf = (answer: { outcome: string; detail?: string }, call: Call) =>
    cleanText(answer.detail ?? answer.outcome, detailLengthMax, secretsOf(call));

  /** Gives the module's answer, or a description of why there is none. */
  async function run<T extends object>(shape: z.ZodType<T>, call: Call, work: (context: Context) => unknown) {
    const controller = new AbortController();
    const context: Context = { ref: call.ref, signal: controller.signal, traceparent: call.traceparent };
    if (call.credential) {
      const { user, accessToken, headers } = call.credential;
      context.credential = { user, accessToken, headers: { ...headers } };
    }
    try {
      const answer = await byDeadline(Promise.resolve(work(context)), call.deadline);
      if (answer !== late) return shape.safeParse(answer).data ?? "the module's answer is malformed";
      controller.abort(new DOMException('The attempt ran out of time.', 'TimeoutError'));
      return noReplyIn(spec.timeoutMs);
    } catch (error) {
      // The error's message is left out: it may hold the module's own credentials, which we could not redact.
      return `the module threw: ${safeCauseOf(error)}`;
    }
  }

  const connector: Connector = {
    async send(request, call) {
      if (!('input' in request)) return wrongKindOfRequest;
      // A copy, so that nothing the module does to it can change a resend.
      const input = structuredClone(request.input);
      if (remainingMs(call.deadline) <= 0) return { outcome: 'retry', detail: tooLateToSend };
      const answer = await run(Answer, call, (context) => execute(input, context));
      if (typeof answer === 'string') return { outcome: 'uncertain', detail: answer };
      const { outcome, result, retryAfterMs } = answer;
      const response = responseOf(statusByOutcome[outcome], result, call);
      const verdict = outcome === 'failed' && answer.verdict === true;
      return { outcome, detail: detailOf(answer, call), response, retryAfterMs, verdict };
    },
    close: async () => {},
  };
  if (spec.ownLookup === null || lookup === undefined) return connector;

  connector.lookup = async (request, call): Promise<Finding> => {
    if (!('input' in request)) return { outcome: 'inconclusive', detail: wrongKindOfRequest.detail, answered: false };
    const known = { firstSentAt: new Date(call.firstSentAt), accepted: call.accepted?.body ?? null };
    const input: Json = structuredClone(request.input);
    const found = await run(Found, call, (context) => lookup(input, { ...context, ...known }));
    if (typeof found === 'string') return { outcome: 'inconclusive', detail: found, answered: false };
    const detail = detailOf(found, call);
    const response = responseOf(200, found.result, call);
    if (found.outcome === 'found') return { outcome: 'found', detail, result: response.body };
    if (found.outcome === 'failed') return { outcome: 'failed', detail, response };
    if (found.outcome === 'inconclusive') return { outcome: 'inconclusive', detail, answered: true };
    return { outcome: found.outcome, detail };
  };
  return connector;
}

async function load(spec: ConnectorSpec): Promise<{ execute: Execute; lookup?: Lookup }> {
  const { path } = settingsOf(spec, Settings);
  const refuse = (why: string) => new Error(`Connector ${spec.name}: ${path} ${why}`);
  // Node caches a module, and its failure to load, under its URL for the life of the process.
  const importing = stat(path).then(({ mtimeMs }) => import(`${pathToFileURL(path)}?v=${spec.revision}-${mtimeMs}`));
  const loaded = await byDeadline(importing, steadyNow() + spec.timeoutMs).catch((error: unknown) => {
    throw refuse(`cannot be loaded: ${cleanText(String(error), detailLengthMax, spec.secrets)}`);
  });
  if (loaded === late) throw refuse('did not finish loading within the timeout.');
  const exported = loaded.execute === undefined ? (loaded.default ?? {}) : loaded;
  if (typeof exported.execute !== 'function') throw refuse('exports no function named execute.');
  if (spec.ownLookup !== null && typeof exported.lookup !== 'function')
    throw refuse('exports no function named lookup.');
  return { execute: exported.execute.bind(exported), lookup: exported.lookup?.bind?.(exported) };
}
