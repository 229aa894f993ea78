import { query } from '../../../ledger/db/statement.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { after, noticeLifeMs } from './notices.ts';

export interface SlackMessage {
  /** The `n` of the notice that posted it. */
  notice: string;
  channel: string;
  ts: string;
}

const read = 'select notice::text, channel, ts from intentd.slack_messages where intent_id = $1 and target = $2';

export const readSlackMessages = ({ sql }: Ledger, id: string, target: string) =>
  query<SlackMessage>(sql, read, id, target);

const insert = `
  insert into intentd.slack_messages (intent_id, target, notice, channel, ts) values ($1, $2, $3::bigint, $4, $5)
  on conflict do nothing`;

export async function keepSlackMessage({ sql }: Ledger, id: string, target: string, message: SlackMessage) {
  await query(sql, insert, id, target, message.notice, message.channel, message.ts);
}

const forget = `
  delete from intentd.slack_messages m
  where (select finished_at from intentd.states where id = m.intent_id) < ${after('$1')}`;

/** Once an intent has been final for as long as a notice lives, no update of its messages is left to deliver. */
export async function forgetSlackMessages({ sql }: Ledger): Promise<void> {
  await query(sql, forget, -noticeLifeMs);
}
