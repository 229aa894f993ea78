import type { Reply } from '../../contract/provider.ts';
import { steadyNow } from '../../contract/steady-time.ts';
import type { Catalog, NotifyTarget } from '../../kernel/catalog.ts';
import { sha256 } from '../../kernel/json/digest.ts';
import { noticesFor } from '../../kernel/notices/targets.ts';
import type { IntentRecord, State } from '../../kernel/record.ts';
import { every, type Loop } from '../../ledger/every.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { readRecords } from '../../ledger/records.ts';
import { noticePayload, restoredPayload } from './kernel/payload.ts';
import {
  type ClaimedNotice,
  claimNotices,
  droppedPerPassMax,
  dropStaleNotices,
  finishNotice,
  postponeNotice,
} from './ledger/notices.ts';
import { forgetSlackMessages } from './ledger/slack-messages.ts';
import { deliverToSlack } from './slack/notices.ts';
import { postNotice } from './webhook.ts';

/** For notices that another process wrote, and for retries. This process's own go at once. */
const pollMs = 1000;
const housekeepingMs = 60_000;
/** For each target, in each executor. */
const inFlightMax = 16;
const timeoutMs = 10_000;
/** Covers the read before the call and the write after it. A dead executor's notices wait this long. */
const leaseMs = timeoutMs + 10_000;
const backoffMs = { first: 1000, max: 600_000 };

/** Delivers the notices in the ledger, at least once. Each target has a loop of its own, so none waits for another. */
export class Notifier {
  /** Where people reach the console, for links. */
  publicUrl: string | null = null;
  readonly counts = { delivered: 0, failed: 0, dropped: 0 };
  private readonly loops = new Map<string, Loop>();
  private housekeeping: Loop | null = null;
  private closed = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly catalog: () => Catalog,
  ) {
    ledger.news.on('admission', (admission) => admission.is === 'new' && this.hurry(null, admission.record.state));
    ledger.news.on('change', ({ before, after }) => this.hurry(before.state, after.state));
  }

  /** Once a workspace is in force. */
  adopt({ notify }: Catalog): void {
    if (this.closed) return;
    const { log } = this.ledger;
    this.housekeeping ??= every(housekeepingMs, 'stale notices', log, () => this.dropStale());
    for (const [id, loop] of this.loops) {
      if (notify.some((target) => target.id === id)) continue;
      this.loops.delete(id);
      void loop.stop();
    }
    for (const { id } of notify) {
      const pass = () => this.pass(id);
      if (!this.loops.has(id)) this.loops.set(id, every(pollMs, 'notices', log, pass));
    }
  }

  private hurry(before: State | null, after: State): void {
    if (this.loops.size === 0) return;
    for (const { target } of noticesFor(this.catalog(), before, after)) this.loops.get(target)?.nudge();
  }

  private async pass(id: string): Promise<boolean> {
    const target = this.catalog().notify.find((each) => each.id === id);
    if (!target) return false;
    const notices = await claimNotices(this.ledger, id, inFlightMax, leaseMs);
    if (notices.length === 0) return false;

    const ids = notices.map((notice) => notice.intent_id);
    const records = await readRecords(this.ledger, ids);
    const ended = await Promise.allSettled(
      notices.map((notice) => this.deliver(target, notice, records.get(notice.intent_id) as IntentRecord)),
    );
    for (const end of ended) if (end.status === 'rejected') throw end.reason;
    // A target that takes nothing is not hammered with its whole backlog.
    return notices.length === inFlightMax && ended.some((end) => end.status === 'fulfilled' && end.value);
  }

  private send(target: NotifyTarget, notice: ClaimedNotice, record: IntentRecord, catalog: Catalog): Promise<Reply> {
    const { ledger, publicUrl } = this;
    const { n, intent_id: id, event, at } = notice;
    if (target.slack || event === 'changed') {
      return deliverToSlack(target, notice, { ledger, catalog, publicUrl, deadline: steadyNow() + timeoutMs });
    }
    // The receipt's id is in it because a restored ledger gives out numbers again.
    const webhookId = `msg_${sha256(`${id}:${n}`).slice(0, 32)}`;
    const payload = event === 'restored' ? restoredPayload(at) : noticePayload(event, at, record, catalog, publicUrl);
    return postNotice(target.endpoint as NonNullable<NotifyTarget['endpoint']>, webhookId, payload, timeoutMs);
  }

  private async deliver(target: NotifyTarget, notice: ClaimedNotice, record: IntentRecord): Promise<boolean> {
    const { ledger } = this;
    const { intent_id: id, event, tries } = notice;
    const catalog = this.catalog();
    const reply = await this.send(target, notice, record, catalog);

    if (reply.outcome === 'succeeded') {
      this.counts.delivered++;
      await finishNotice(ledger, notice);
      return true;
    }
    this.counts.failed++;
    // A target is named by its place in the list, since its URL is often its secret.
    const index = catalog.notify.findIndex((each) => each.id === target.id);
    const fields = { id, event, target: `notify[${index}]`, tries, detail: reply.detail };
    ledger.log[tries === 1 ? 'warn' : 'debug'](fields, 'A notice was not taken, and will be sent again');
    const waitMs = backoffMs.first * 2 ** Math.min(tries - 1, 20) * (0.5 + Math.random() / 2);
    await postponeNotice(ledger, notice, Math.min(Math.max(waitMs, reply.retryAfterMs ?? 0), backoffMs.max));
    return false;
  }

  private async dropStale(): Promise<boolean> {
    await forgetSlackMessages(this.ledger);
    const count = await dropStaleNotices(this.ledger);
    if (count === 0) return false;
    this.counts.dropped += count;
    this.ledger.log.error({ notices: count }, 'Notices were given up on, undelivered');
    return count === droppedPerPassMax;
  }

  /** Resolves once the calls in flight are recorded. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.loops.values(), this.housekeeping].map((loop) => loop?.stop()));
  }
}
