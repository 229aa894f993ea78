import type { Json, JsonObject } from '../../../contract/json.ts';
import type { Receipt } from '../../../contract/receipt.ts';
import { describeReview } from '../../../contract/review.ts';
import { isoTime } from '../../../contract/time.ts';
import type { Catalog, NoticeEvent } from '../../../kernel/catalog.ts';
import { restoredAdvice } from '../../../kernel/gap/doubt.ts';
import { cleanJson, cleanText } from '../../../kernel/json/clean.ts';
import { toReceipt } from '../../../kernel/receipt.ts';
import type { IntentRecord } from '../../../kernel/record.ts';
import { summarize } from '../../../kernel/summary.ts';
import { hideInSummary, maskFields, maskFor, sensitiveFields } from './mask.ts';

/** For each of params and result. Receivers of webhooks take small bodies, and the receipt has the whole. */
const contentBytesMax = 16 * 1024;
/** For each quotation in `text`, which is read on a phone. */
const quotedLengthMax = 300;

export const headlines: Record<NoticeEvent, string> = {
  held: 'waits for a review',
  unknown: 'may or may not have happened: check at the provider, then resolve it',
  succeeded: 'succeeded',
  failed: 'failed, with no effect',
  denied: 'was denied',
  rejected: 'was rejected',
  canceled: 'was canceled',
  expired: 'expired, with no effect',
  superseded: 'no longer stands: it was undone or replaced, or it is not known whether it was',
  overturned: 'succeeded after all, though its receipt had said that it had no effect',
};

/** A Standard Webhooks payload. `data` is the receipt as it is now, which may be later than the event. */
export function noticePayload(
  event: NoticeEvent,
  at: number,
  record: IntentRecord,
  catalog: Catalog,
  publicUrl: string | null = null,
): JsonObject {
  const receipt = maskedReceipt(record, catalog);
  const url = linkTo(publicUrl, receipt.id);
  const text = textOf(event, receipt, url);
  return { type: `intent.${event}`, timestamp: isoTime(at), text, url, data: receipt as JsonObject };
}

/** The receipt's page in the console. Opening it decides nothing. */
export const linkTo = (publicUrl: string | null, id: string): string | null =>
  publicUrl && `${publicUrl}/console#/receipts/${id}`;

export function restoredPayload(at: number): JsonObject {
  return { type: 'ledger.restored', timestamp: isoTime(at), text: restoredAdvice, data: { since: isoTime(at) } };
}

export function maskedReceipt(record: IntentRecord, catalog: Catalog): Receipt {
  const receipt = toReceipt(record, catalog, 'viewer');
  const { params, error } = receipt;
  const mask = maskFor(record, catalog);
  // Masked first: a cut through a value would leave its start behind.
  const fit = (value: Json) => cleanJson(mask(value), contentBytesMax, []);
  const shown = params && fit(maskFields(params, sensitiveFields(record.intent, catalog) ?? []));
  return {
    ...receipt,
    summary: summarize(record, catalog, hideInSummary(record, catalog, mask)),
    user: mask(receipt.user) as string | null,
    flow: mask(receipt.flow) as string | null,
    reason: mask(receipt.reason) as string | null,
    params: typeof shown === 'string' ? null : (shown as JsonObject | null),
    result: fit(receipt.result),
    error: error && {
      code: error.code,
      message: mask(error.message) as string,
      ...(error.response !== undefined && { response: fit(error.response) }),
    },
  };
}

/** One for each review that the intent still waits for. */
export function reviewLines({ status, decision }: Receipt): string[] {
  const open = status === 'held' ? (decision.reviews ?? []).filter((review) => !review.approved_by) : [];
  return open.map((review) => `Rule: ${review.reason}${review.approvals ? ` ${quoted(describeReview(review))}` : ''}`);
}

/** Slack's three control characters, with which a text could mention or link. */
export const escaped = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

function textOf(event: NoticeEvent, receipt: Receipt, url: string | null): string {
  const { id, action, agent, status, error, params, reason } = receipt;
  const hasMovedOn = event !== 'overturned' && event !== 'superseded' && status !== event;
  const lines = [
    receipt.summary && quoted(receipt.summary),
    `\`${action}\` by \`${agent}\` ${headlines[event]}.${hasMovedOn ? ` It is now ${status}.` : ''}`,
    ...reviewLines(receipt),
    receipt.user && `For the user: ${quoted(receipt.user)}`,
    receipt.supersession && `Superseded (${receipt.supersession.kind}) by \`${receipt.superseded_by}\``,
    error && `Error: ${quoted(error.message)}`,
    params && `Params: ${quoted(JSON.stringify(params))}`,
    reason && `The agent says: ${quoted(reason)}`,
    `Receipt: \`${id}\``,
    url,
  ];
  return escaped(lines.filter(Boolean).join('\n'));
}

/** One line of code. Chat programs link addresses and @names even without markup, so those are broken visibly. */
export function quoted(text: string, lengthMax = quotedLengthMax): string {
  const inert = cleanText(text, lengthMax, [])
    .replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, ' ')
    .replaceAll('`', "'")
    .replace(/@|:(?=\/\/)|(?<=\b(?:mailto|tel)):|(?<=[\p{L}\p{N}])[.。](?=\p{L})/giu, '[$&]');
  return `\`${inert}\``;
}
