import type { Catalog } from '../../kernel/catalog.ts';
import { noticesOfSupersession } from '../../kernel/notices/targets.ts';
import type { IntentRecord, KeyVersions } from '../../kernel/record.ts';
import { type Link, linksOf, mayStand } from '../../kernel/supersession/links.ts';
import { type UndoKey, undoKeyOf } from '../../kernel/supersession/undo-key.ts';
import { query, type Statement, statement } from '../db/statement.ts';
import type { Ledger } from '../ledger.ts';
import { readNeighbors } from './neighbors.ts';

// Reads what a success may supersede, lets the kernel decide, and gives the statement that writes it.

const recordedUndoKey = 'select key, action, named from intentd.undo_keys where intent_id = $1';

export interface Linkable {
  success: IntentRecord;
  catalog: Catalog;
  /** It becomes a success in the commit that links it. */
  isNew: boolean;
}

export interface Linking extends Linkable {
  /** The success as it will be. */
  record: IntentRecord;
  undoKey: UndoKey | null;
  /** The keys that the decision rests on. */
  versions: KeyVersions;
  links: Link[];
}

export async function decideLinks(ledger: Ledger, linkable: Linkable): Promise<Linking> {
  const { sql, salt, clock } = ledger;
  const { success: given, catalog, isNew } = linkable;
  const { id, key } = given.intent;
  const undoKey = given.state.erased
    ? ((await query<UndoKey>(sql, recordedUndoKey, id))[0] ?? null)
    : undoKeyOf(given, catalog, salt);
  const { neighbors, own } = await readNeighbors(ledger, { id, key, undoKey, withOwn: true });
  // A restore has taken it, so the fence will refuse its success.
  const stored = own ?? given;
  // A rekey may have moved the intent while it was being sent.
  if (stored.intent.key !== key)
    return decideLinks(ledger, { ...linkable, success: { ...given, intent: stored.intent } });

  const current = isNew ? { ...given, intent: stored.intent } : stored;
  const stamps = { sentAt: stored.state.sentAt, succeededAt: Number.POSITIVE_INFINITY };
  const success = isNew ? { ...current, state: { ...current.state, ...stamps } } : stored;
  const links = linksOf(success, neighbors, catalog, salt, clock.now());
  return { ...linkable, record: linked(current, links), undoKey, versions: neighbors.versions, links };
}

/** As `intentd.link` leaves it. */
function linked(record: IntentRecord, links: readonly Link[]): IntentRecord {
  const { id } = record.intent;
  const own = links.find(({ superseded }) => superseded.intent.id === id)?.supersession;
  const newest = links.findLast(({ supersession }) => supersession.by === id && supersession.kind !== 'unordered');
  const supersession = own ?? record.state.supersession;
  return { ...record, state: { ...record.state, supersession, supersedes: newest?.superseded.intent.id ?? null } };
}

/** It moves the keys of these successes and claims, and fails with contention if another has since they were read. */
export function linkStatement(
  { sql }: Ledger,
  linkings: readonly Linking[],
  claims: readonly KeyVersions[] = [],
): Statement {
  const rows = linkings.map(({ record, catalog, isNew, undoKey, versions, links }) => ({
    id: record.intent.id,
    isNew,
    versions,
    undoKey: mayStand(record) ? (undoKey ?? {}) : {},
    links: links.map(({ superseded, supersession }) => ({
      id: superseded.intent.id,
      supersession,
      notices: noticesOfSupersession(catalog, supersession),
    })),
  }));
  return statement(
    sql,
    'select intentd.link($1::text::json)',
    JSON.stringify([...rows, ...claims.map((versions) => ({ versions }))]),
  );
}
