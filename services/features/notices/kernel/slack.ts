import type { JsonObject } from '../../../contract/json.ts';
import type { EventType, Receipt, TrailEvent } from '../../../contract/receipt.ts';
import type { Catalog, NoticeEvent } from '../../../kernel/catalog.ts';
import { cleanText } from '../../../kernel/json/clean.ts';
import { waitsForPerson } from '../../../kernel/notices/targets.ts';
import type { IntentRecord } from '../../../kernel/record.ts';
import { escaped, headlines, linkTo, maskedReceipt, quoted, reviewLines } from './payload.ts';

/** Slack refuses a whole message if one section has more. */
const sectionLengthMax = 3000;
/** Only the last are shown: an intent can be resolved any number of times. */
const decisionsMax = 12;

const decisions: Partial<Record<EventType, string>> = {
  approved: 'Approved',
  rejected: 'Rejected',
  canceled: 'Canceled',
  resolved: 'Resolved',
};

export const slackActions = { approve: 'intentd_approve', reject: 'intentd_reject' } as const;

interface Facts {
  record: IntentRecord;
  trail: readonly TrailEvent[];
  catalog: Catalog;
  publicUrl: string | null;
}

const plain = (text: string) => ({ type: 'plain_text', text });

/** With `verbatim`, Slack links and mentions nothing by itself. */
const section = (text: string) => ({
  type: 'section',
  text: { type: 'mrkdwn', text: cleanText(text, sectionLengthMax, []), verbatim: true },
  expand: true,
});

function button(verb: keyof typeof slackActions, { id }: Receipt): JsonObject {
  const [label, style, consequence] =
    verb === 'approve'
      ? ['Approve', 'primary', 'Once it has every approval, it is sent with exactly these params.']
      : ['Reject', 'danger', 'Nothing is sent, and the agent is told to stop.'];
  const confirm = {
    title: plain(`${label} this?`),
    text: plain(consequence),
    confirm: plain(label),
    deny: plain('Back'),
  };
  return { type: 'button', action_id: slackActions[verb], value: id, text: plain(label), style, confirm };
}

/** Null if they do not fit. */
function wholeParams({ params }: Receipt): string | null {
  const text = JSON.stringify(params);
  if (params === null || text.length > sectionLengthMax) return null;
  const shown = escaped(`Params: ${quoted(text, Number.POSITIVE_INFINITY)}`);
  return shown.length <= sectionLengthMax ? shown : null;
}

function decisionLines(trail: readonly TrailEvent[]): string[] {
  const lines = trail.flatMap(({ type, actor, data }) =>
    decisions[type] && actor ? `${decisions[type]} by ${quoted(String(data.name ?? actor), 80)}` : [],
  );
  return lines.slice(-decisionsMax);
}

/** The arguments of `chat.postMessage` and `chat.update`, for the intent as it is now. */
export function slackMessage(event: NoticeEvent, { record, trail, catalog, publicUrl }: Facts): JsonObject {
  const receipt = maskedReceipt(record, catalog);
  const { id, action, agent, user, status, summary, params, reason, error } = receipt;
  const shown = waitsForPerson(event) ? status : event;
  const state = shown === 'queued' || shown === 'running' ? 'is under way' : headlines[shown];
  const headline = escaped(`${summary ? `${quoted(summary)}\n` : ''}\`${action}\` by \`${agent}\` ${state}.`);
  const whole = wholeParams(receipt);
  const isOpen = shown === 'held';
  const link = linkTo(publicUrl, id);

  const details = [
    ...reviewLines(receipt),
    user && `For the user: ${quoted(user)}`,
    error && `Error: ${quoted(error.message)}`,
    reason && `The agent says: ${quoted(reason)}`,
    isOpen && !whole && 'Its params are too long to show here, so it can be approved only in the console.',
  ];
  const texts = [
    headline,
    whole ?? (params && escaped(`Params: ${quoted(JSON.stringify(params))}`)),
    escaped(details.filter(Boolean).join('\n')),
    escaped(decisionLines(trail).join('\n')),
    link ? `<${escaped(link)}|Open ${id} in the console>` : `Receipt: \`${id}\``,
  ];
  // Nobody approves what they were not shown.
  const elements = [...(whole ? [button('approve', receipt)] : []), button('reject', receipt)];
  const sections = texts.flatMap((text) => (text ? section(text) : []));
  return { text: headline, blocks: isOpen ? [...sections, { type: 'actions', elements }] : sections };
}
