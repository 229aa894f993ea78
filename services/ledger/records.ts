import type { Needs } from '../kernel/catalog.ts';
import type { Intent, IntentRecord, State } from '../kernel/record.ts';
import { gather } from './gather.ts';
import type { Ledger } from './ledger.ts';
import { query, toMs } from './statement.ts';

/** The columns of a record, from `intents i` and `states s`. */
export const recordColumns = `
  i.id, i.key, i.place, i.ref, i.follows, i.last_success, i.key_space, i.tenant, i.agent, i.action, i.connector,
  i.guarantee, i.flow, i.reason, i.params, i.fingerprint, i.needs, i.decision, i.remember_ms, i.traceparent,
  ${toMs('i.created_at')} as created_at, ${toMs('i.expires_at')} as expires_at,
  s.version, s.status, ${toMs('s.due_at')} as due_at, s.parked_by, s.decision as later_decision, s.attempts, s.progress,
  case when s.finished_at is null then s.request end as request, s.result, s.error, s.overturned, s.erased,
  ${toMs('s.updated_at')} as updated_at, ${toMs('s.finished_at')} as finished_at,
  case when s.finished_at is not null then (select f.id from intentd.intents f where f.follows = i.id limit 1) end
    as followed_by,
  case when i.needs is not null then (
    select json_object_agg(need.key, json_build_object(
      'params', (select params from intentd.intents where id = need.value),
      'result', (select result from intentd.states where id = need.value)))
    from json_each_text(i.needs) need
  ) end as needed`;

/** Follows a relation named `i`. The limit keeps it a probe for each row. */
export const withState = 'cross join lateral (select * from intentd.states where id = i.id limit 1) s';

export interface RecordRow
  extends Pick<Intent, 'id' | 'key' | 'place' | 'ref' | 'follows' | 'tenant' | 'agent' | 'action' | 'connector'>,
    Pick<Intent, 'guarantee' | 'flow' | 'reason' | 'params' | 'fingerprint' | 'needs' | 'decision' | 'traceparent'>,
    Pick<State, 'version' | 'status' | 'attempts' | 'progress' | 'request' | 'result' | 'error'>,
    Pick<State, 'overturned' | 'erased'> {
  last_success: number | null;
  key_space: string;
  remember_ms: number | null;
  created_at: number;
  expires_at: number;
  due_at: number | null;
  parked_by: string | null;
  later_decision: State['decision'];
  updated_at: number;
  finished_at: number | null;
  followed_by: string | null;
  needed: Needs | null;
}

export function toRecord(row: RecordRow): IntentRecord {
  return {
    intent: {
      id: row.id,
      key: row.key,
      place: row.place,
      ref: row.ref,
      follows: row.follows,
      lastSuccess: row.last_success,
      keySpace: row.key_space,
      tenant: row.tenant,
      agent: row.agent,
      action: row.action,
      connector: row.connector,
      guarantee: row.guarantee,
      flow: row.flow,
      reason: row.reason,
      params: row.params,
      fingerprint: row.fingerprint,
      needs: row.needs,
      decision: row.decision,
      rememberMs: row.remember_ms,
      traceparent: row.traceparent,
      createdAt: row.created_at,
      expiresAt: row.expires_at,
    },
    state: {
      version: row.version,
      status: row.status,
      dueAt: row.due_at,
      parkedBy: row.parked_by,
      decision: row.later_decision,
      attempts: row.attempts,
      progress: row.progress,
      request: row.request,
      result: row.result,
      error: row.error,
      overturned: row.overturned,
      erased: row.erased,
      updatedAt: row.updated_at,
      finishedAt: row.finished_at,
    },
    needs: row.needed ?? {},
    followedBy: row.followed_by,
  };
}

/** The records whose ids are in the JSON array `$1`. */
export const fromIds = `
  from json_array_elements_text($1::text::json) wanted
  cross join lateral (select * from intentd.intents where id = wanted limit 1) i ${withState}`;

const byIds = `select ${recordColumns} ${fromIds}`;

export async function readRecords({ sql }: Ledger, ids: Iterable<string>): Promise<Map<string, IntentRecord>> {
  const rows = await query<RecordRow>(sql, byIds, JSON.stringify([...new Set(ids)]));
  return new Map(rows.map((row) => [row.id, toRecord(row)]));
}

/** Reads one record at a time for its callers, and many at a time from the database. */
export function recordReader(ledger: Ledger): (id: string) => Promise<IntentRecord | undefined> {
  return gather(async (jobs) => {
    const ids = jobs.map((job) => job.item);
    const records = await readRecords(ledger, ids);
    for (const job of jobs) job.resolve(records.get(job.item));
  });
}
