import type postgres from 'postgres';
import type { Json } from '../../contract/json.ts';
import type { Reply } from '../../contract/provider.ts';
import { cleanJson } from '../../kernel/json/clean.ts';
import type { SendCall } from '../connector.ts';
import { remainingMs, tooLateToSend } from '../deadline.ts';
import { claimRef, type EffectsTable, findEarlier, keepResult } from './effects.ts';
import { asText, run, type TypedStatement } from './statements.ts';

/**
 * How long the database keeps the locks of an intentd that has stopped answering. A live one answers in milliseconds.
 */
const silenceMsMax = 5000;
/** The result is kept in the target database for as long as its `ref`. */
const resultBytesMax = 256 * 1024;

export interface Progress {
  /** `claimed`: this transaction holds the `ref`, so no earlier attempt has committed, or can. `confirming`: one has. */
  stage: 'bookkeeping' | 'claimed' | 'committing' | 'confirming';
  /** Counted from 1. */
  statement: number;
  /** The send has returned, and may have said that nothing was committed. */
  abandoned: boolean;
}

/** Thrown to roll back, with the reply to give. */
export class Rollback extends Error {
  readonly reply: Reply;

  constructor(reply: Reply) {
    super(reply.detail);
    this.reply = reply;
  }
}

/** The body of the transaction. When it returns, the driver commits. */
export async function applyOnce(
  sql: postgres.TransactionSql,
  statements: readonly TypedStatement[],
  call: SendCall,
  table: EffectsTable,
  progress: Progress,
  secrets: readonly string[],
): Promise<Reply> {
  const timeLeftMs = () => {
    const left = Math.ceil(remainingMs(call.deadline));
    if (left <= 0 || progress.abandoned) throw new Rollback({ outcome: 'retry', detail: tooLateToSend });
    return left;
  };

  const whole = asText(sql, `${timeLeftMs()}`);
  const silence = asText(sql, `${Math.min(timeLeftMs(), silenceMsMax)}`);
  await sql`
    select set_config('statement_timeout', ${whole}, true),
      set_config('idle_in_transaction_session_timeout', ${silence}, true),
      set_config('tcp_user_timeout', ${silence}, true),
      set_config('client_min_messages', 'warning', true),
      case when current_setting('synchronous_commit') <> 'remote_apply'
        then set_config('synchronous_commit', 'on', true) end`;

  const isClaimed = await claimRef(sql, table, call);
  const earlier = await findEarlier(sql, call, isClaimed);
  if (earlier && !earlier.isSame) {
    const detail = 'another request was committed under its key, and the ledger does not know of it';
    throw new Rollback({ outcome: 'uncertain', detail, keySpent: true });
  }
  if (earlier) {
    if (isClaimed) await keepResult(sql, call, earlier.result);
    progress.stage = 'confirming';
    return success(true, earlier.result);
  }

  progress.stage = 'claimed';
  const results = [];
  for (const statement of statements) {
    timeLeftMs();
    progress.statement++;
    const result = await run(sql, statement);
    const expected = statement.expect_rows;
    if (expected !== null && result.count !== expected) {
      const detail = `statement ${progress.statement} touched ${result.count} rows, not ${expected}`;
      const error = { code: 'expect_rows', statement: progress.statement, expected, count: result.count };
      const response = { status: 409, headers: {}, body: { error } };
      throw new Rollback({ outcome: 'failed', detail, verdict: true, response });
    }
    results.push(result);
  }

  progress.stage = 'bookkeeping';
  const body = cleanJson({ statements: results }, resultBytesMax, secrets);
  await keepResult(sql, call, body);
  timeLeftMs();
  progress.stage = 'committing';
  return success(false, body);
}

function success(isReplay: boolean, body: Json): Reply {
  const detail = isReplay ? 'committed earlier' : 'committed';
  return { outcome: 'succeeded', detail, isReplay, response: { status: 200, headers: {}, body } };
}
