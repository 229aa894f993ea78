import type { Catalog } from '../../kernel/catalog.ts';
import { isFinal } from '../../kernel/status.ts';
import { mayStand, needsLinking } from '../../kernel/supersession/links.ts';
import { undoKeyOf } from '../../kernel/supersession/undo-key.ts';
import { type Decided, decideAndCommit } from '../commit.ts';
import { query, statement } from '../db/statement.ts';
import type { Ledger } from '../ledger.ts';
import { readFirstPart } from '../records.ts';
import { decideLinks, type Linking, linkStatement } from './link.ts';

// `undo` and `replaces` hold for intents that were recorded before they were declared, so those are linked afterwards.

const pageSize = 200;

const register = `
  with declared as (select key as action, value as signature from json_each_text($1::text::json)),
  dropped as (
    delete from intentd.linked_actions where action not in (select action from declared) returning action
  ), forgotten as (
    delete from intentd.unlinked where action = any(array(select action from dropped))
  )
  insert into intentd.linked_actions as l select * from declared order by action
  on conflict (action) do update set signature = excluded.signature, is_queued = false
  where l.signature <> excluded.signature`;

const unqueued = `
  select action, signature from intentd.linked_actions where not is_queued and signature = $1::text::json->>action`;

const queueThePast = `
  with marked as (
    update intentd.linked_actions set is_queued = true where action = $1 and signature = $2 and not is_queued
    returning action
  )
  insert into intentd.unlinked (action, intent_id)
  select i.action, i.id from marked join intentd.intents i using (action) where i.place is not null order by i.id`;

const nextPage = `
  select u.n::text, u.intent_id from intentd.linked_actions l cross join lateral (
    select * from intentd.unlinked where action = l.action order by n limit ${pageSize}
  ) u where l.signature = $1::text::json->>l.action limit ${pageSize}`;

const finish = `
  delete from intentd.unlinked where n = any(array(select value::bigint from json_array_elements_text($1::text::json)))`;

const dropOutdated = `
  delete from intentd.undo_keys
  where intent_id = any(array(select id from json_to_recordset($1::text::json) as r(id text))) and busy_until = 'infinity'`;

const addUnfinished = `
  insert into intentd.undo_keys (intent_id, key, action, busy_until)
  select r.*, 'infinity' from json_to_recordset($1::text::json) as r(id text, key text, action text)
  where r.key is not null and (select finished_at is null from intentd.states where id = r.id for share)
  on conflict do nothing`;

const signaturesOf = ({ actions }: Catalog): string =>
  JSON.stringify(
    Object.fromEntries(
      [...actions.values()].flatMap(({ name, linkSignature }) => (linkSignature ? [[name, linkSignature]] : [])),
    ),
  );

/** Before a workspace is put in force. From now on a success that is not linked by its declarations is queued. */
export async function adoptLinks(ledger: Ledger, catalog: Catalog): Promise<void> {
  const { sql, database } = ledger;
  const signatures = signaturesOf(catalog);
  await query(sql, register, signatures);
  for (const { action, signature } of await query<{ action: string; signature: string }>(sql, unqueued, signatures)) {
    await database.withoutTimeouts((patient) => query(patient, queueThePast, action, signature));
  }
  while (await linkThePast(ledger, catalog));
}

/** One bounded pass. True if there may be more. */
export const linkThePast = (ledger: Ledger, catalog: Catalog): Promise<boolean> =>
  decideAndCommit(ledger, () => decidePage(ledger, catalog));

async function decidePage(ledger: Ledger, catalog: Catalog): Promise<Decided<boolean>> {
  const { sql, salt } = ledger;
  const signatures = signaturesOf(catalog);
  const page = signatures === '{}' ? [] : await query<{ n: string; intent_id: string }>(sql, nextPage, signatures);
  if (page.length === 0) return { answer: () => false };

  const ids = page.map((row) => row.intent_id);
  const records = await readFirstPart(ledger, ids);
  const decided = await Promise.all(
    records
      .filter((record) => needsLinking(record, catalog))
      .map((success) => decideLinks(ledger, { success, catalog, isNew: false })),
  );
  const writing = decided.filter(({ record, links }) => links.length > 0 || mayStand(record));
  const linkings = independent(writing);
  const waiting = writing.filter((linking) => !linkings.includes(linking)).map(({ record }) => record.intent.id);
  const done = new Set(records.map(({ intent }) => intent.id).filter((id) => !waiting.includes(id)));
  const unfinished = JSON.stringify(
    records
      .filter(({ state }) => !isFinal(state.status))
      .map((record) => ({ ...undoKeyOf(record, catalog, salt), id: record.intent.id })),
  );
  const statements = [
    linkStatement(ledger, linkings),
    statement(sql, dropOutdated, unfinished),
    statement(sql, addUnfinished, unfinished),
    statement(sql, finish, JSON.stringify(page.flatMap(({ n, intent_id }) => (done.has(intent_id) ? n : [])))),
  ];
  return { writes: { statements }, answer: () => true };
}

/** Two successes under one key must be decided one after the other, so the second waits for the next pass. */
function independent(linkings: Linking[]): Linking[] {
  const taken = new Set<string>();
  return linkings.filter(({ versions }) => {
    const keys = Object.keys(versions);
    const isFree = !keys.some((key) => taken.has(key));
    for (const key of keys) taken.add(key);
    return isFree;
  });
}
