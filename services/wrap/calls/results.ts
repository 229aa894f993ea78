import { brief } from '../../contract/brief.ts';
import type { Json, JsonObject } from '../../contract/json.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import type { Problem } from '../../contract/problem.ts';
import type { Next, Receipt } from '../../contract/receipt.ts';
import { type Message, withMember, withMembers } from '../relay/message.ts';
import type { Tool } from '../relay/tool-list.ts';

// What the model reads.

const receiptMember = 'intentd/receipt';
/** Of a result that cannot be given as it was, the model gets this much as text. */
const excerptLengthMax = 16 * 1024;

const text = (words: string): JsonObject => ({ type: 'text', text: words });

const stampOf = ({ id, status, next }: Partial<Receipt>, replayed: boolean): JsonObject => ({
  [receiptMember]: { id: id ?? null, status: status ?? null, replayed, next: next as JsonObject },
});

const howTo = (verb: string, next: Next): string =>
  next.with ? ` ${verb}, call it with "_intent": ${JSON.stringify(next.with)}.` : '';

/** The text of the server's own response, with the receipt in `_meta`. A JSON-RPC error has no place for one. */
export function stamped(response: Message, receipt: Receipt | undefined, note?: string): string {
  const { result } = response.body;
  if (!receipt || !isJsonObject(result)) return response.text;
  const value = { ...objectAt(result, '_meta'), ...stampOf(receipt, false) };
  const noted =
    note && Array.isArray(result.content)
      ? withMember(response, ['result', 'content'], [text(`intentd: ${note}`), ...result.content])
      : response;
  return withMembers(noted.text, [{ parent: ['result'], name: '_meta', value }]);
}

export function failure(words: string, receipt?: Receipt): JsonObject {
  return { content: [text(`intentd: ${words}`)], isError: true, ...(receipt && { _meta: stampOf(receipt, false) }) };
}

export function refusal(problem: Problem): JsonObject {
  const { code, detail, next, receipt, ...more } = brief(problem) as Problem;
  // Whatever became of the request to intentd, the server got none.
  const advice = code === 'unavailable' ? 'The tool was not called. Try again later, or tell the user.' : next.message;
  const facts = Object.keys(more).length > 0 && code !== 'unavailable' ? ` ${JSON.stringify(more)}` : '';
  const result = failure(`${detail} ${advice}${howTo('For that', next)} (${code})${facts}`);
  return problem.receipt ? { ...result, _meta: stampOf({ ...problem.receipt, next }, false) } : result;
}

/** The ledger marks a result that it has cut with `_cut`. */
const isWhole = (recorded: Json | undefined): recorded is JsonObject & { content: Json[] } =>
  isJsonObject(recorded) && Array.isArray(recorded.content) && !('_cut' in recorded);

/** Only text survives a cut: half an image is no image. */
function excerptOf(recorded: Json | undefined): JsonObject[] {
  if (recorded === null || recorded === undefined) return [];
  const blocks = isJsonObject(recorded) && Array.isArray(recorded.content) ? recorded.content : undefined;
  const texts = blocks?.flatMap((block) => (isJsonObject(block) && typeof block.text === 'string' ? block.text : []));
  const words = texts?.join('\n') ?? JSON.stringify(recorded);
  return words ? [text(words.slice(0, excerptLengthMax).replace(/[\uD800-\uDBFF]$/, ''))] : [];
}

function replayOf(recorded: Json | undefined, note: string, receipt: Receipt, needsFlag: boolean): JsonObject {
  if (isWhole(recorded)) {
    const _meta = { ...objectAt(recorded, '_meta'), ...stampOf(receipt, true) };
    return { ...recorded, content: [text(`intentd: ${note}`), ...recorded.content], _meta };
  }
  const excerpt = excerptOf(recorded);
  const lack =
    excerpt.length > 0 ? 'Below is what was kept of its result, which may be cut.' : 'Its result was not kept.';
  const flag: JsonObject = needsFlag ? { isError: true } : {};
  return { content: [text(`intentd: ${note} ${lack}`), ...excerpt], ...flag, _meta: stampOf(receipt, true) };
}

/** It is an error with no `structuredContent`, since some clients show the model nothing else. */
export function asked({ detail, next, receipt }: Problem): JsonObject {
  const { result = null, error = null } = receipt ?? {};
  const said = result ?? objectAt(error, 'response').body;
  const [quote] = excerptOf(said).map((block) => block.text);
  const quoted = quote ? ` It answered:\n\n${quote}\n\n` : ' ';
  const words = `Not run. ${detail}${quoted}${next.message}${howTo('To run it', next)}`;
  return { content: [text(words)], isError: true, _meta: stampOf({ ...receipt, next }, false) };
}

/** For a call that this wrap did not send. */
export function resultOfReceipt(receipt: Receipt, tool: Tool, replayed: boolean, placeToApprove: string): JsonObject {
  const { status, result, error, next, updated_at } = receipt;
  if (status === 'succeeded') {
    // An action of a shared service may be carried out by its executor.
    if (!replayed && isWhole(result)) return { ...result, _meta: stampOf(receipt, false) };
    const when = replayed ? `This was done at ${updated_at}, and was not done again.` : 'This was done.';
    // Clients throw away a result that lacks what the tool's output schema promises, unless it is flagged as an error.
    return replayOf(result, when + howTo('To do it once more', next), receipt, 'outputSchema' in tool);
  }
  const said = objectAt(error?.response, 'body');
  if (status === 'unknown' && next.with && Object.keys(said).length > 0) {
    const note = `The tool gave this answer at ${updated_at}, and was not called again. It may have done some of its work.`;
    return { ...replayOf(said, note + howTo('To try anew', next), receipt, true), isError: true };
  }
  const place = status === 'held' && `Tell the user that it can be approved at ${placeToApprove}.`;
  const reasons = status === 'held' ? (receipt.decision.reviews ?? []).map(({ reason }) => reason) : [];
  const words = [...reasons, error?.message, next.message, place].filter(Boolean).join(' ');
  return { ...failure(words + howTo('For that', next)), _meta: stampOf(receipt, replayed) };
}
