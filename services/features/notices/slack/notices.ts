import type { JsonObject } from '../../../contract/json.ts';
import type { Reply } from '../../../contract/provider.ts';
import type { Catalog, NotifyTarget } from '../../../kernel/catalog.ts';
import { restoredAdvice } from '../../../kernel/gap/doubt.ts';
import { waitsForPerson } from '../../../kernel/notices/targets.ts';
import type { IntentRecord } from '../../../kernel/record.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { readTrail } from '../../../ledger/queries/trail.ts';
import { readRecords } from '../../../ledger/records.ts';
import { slackMessage } from '../kernel/slack.ts';
import type { ClaimedNotice } from '../ledger/notices.ts';
import { keepSlackMessage, readSlackMessages } from '../ledger/slack-messages.ts';

/** No later try could update such a message. */
const beyondUpdating = ['message_not_found', 'cant_update_message', 'edit_window_closed', 'is_inactive'];
const delivered: Reply = { outcome: 'succeeded', detail: 'ok' };

interface Delivery {
  ledger: Ledger;
  catalog: Catalog;
  publicUrl: string | null;
  deadline: number;
}

/** Brings an intent's earlier messages up to date, and posts a new one unless the notice only tells of a change. */
export async function deliverToSlack(
  { id: target, slack }: NotifyTarget,
  { n, intent_id: id, event }: ClaimedNotice,
  { ledger, catalog, publicUrl, deadline }: Delivery,
): Promise<Reply> {
  const { callSlack } = await import('./client.ts');
  const app = slack as { url: string; token: string; channel: string };
  const post = (message: JsonObject) =>
    callSlack(
      app,
      'chat.postMessage',
      { channel: app.channel, unfurl_links: false, unfurl_media: false, ...message },
      deadline,
    );
  if (event === 'restored') return post({ text: restoredAdvice });

  const read = async () => (await readRecords(ledger, [id])).get(id) as IntentRecord;
  let messages = await readSlackMessages(ledger, id, target);
  let unposted = event === 'changed' || messages.some(({ notice }) => notice === n) ? null : event;
  if (!unposted && messages.length === 0) return delivered;

  for (let record = await read(); ; ) {
    const facts = { record, trail: await readTrail(ledger, record), catalog, publicUrl };
    for (const { channel, ts } of messages) {
      const reply = await callSlack(app, 'chat.update', { channel, ts, ...slackMessage('held', facts) }, deadline);
      if (reply.outcome !== 'succeeded' && !beyondUpdating.includes(reply.detail)) return reply;
    }
    if (unposted) {
      const reply = await post(slackMessage(unposted, facts));
      if (!reply.answer || !waitsForPerson(unposted)) return reply;
      const message = { notice: n, channel: String(reply.answer.channel), ts: String(reply.answer.ts) };
      await keepSlackMessage(ledger, id, target, message);
      messages = [...messages, message];
      unposted = null;
    }
    // The notice of a change made meanwhile may have found no message yet, or its update may have arrived before ours.
    const { version } = record.state;
    record = await read();
    if (record.state.version === version) return delivered;
  }
}
