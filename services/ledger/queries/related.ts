import type { Relation } from '../../contract/receipt.ts';
import { aboutDigestsSought } from '../../kernel/admission/identity.ts';
import { aboutNumber } from '../admission/insert.ts';
import { query } from '../db/statement.ts';
import type { Ledger } from '../ledger.ts';
import type { Owner } from './owner.ts';

/** The intents about one value, and their links by `needs`, that one search follows. */
export const relatedMax = 5000;

/** One for each spelling that is sought, as the text of an array. */
export const aboutValue = ({ salt }: Ledger, about: string): string =>
  `{${aboutDigestsSought(salt, about).map(aboutNumber)}}`;

export const isAbout = (value: string): string =>
  `(i.about = any(${value}::text::bigint[]) or i.about_more && ${value}::text::bigint[])`;

/** `|| ''` keeps the planner off the indexes by tenant and agent, which hold the whole ledger. */
const isWithin = `($2::text is null or i.tenant || '' = $2) and ($3::text is null or i.agent || '' = $3)
  and ($4::text is null or coalesce(i.user_digest, '') = $4)`;

/** It goes on only in the direction in which it set out. Else a prerequisite that orders share would bring in them all. */
const related = `
  with recursive found (id, needs, kind, other) as (
    select i.id, i.needs::text, null::text, null::text collate "C" from intentd.intents i
    where ${isAbout('$1')} and ${isWithin}
    union
    select next.* from found cross join lateral (
      select i.id, i.needs::text, 'needs', found.id from intentd.intents i
      where found.kind is distinct from 'needed_by' and i.needs is not null and intentd.needed_ids(i.needs) ? found.id
        and ${isWithin}
      union all
      select i.id, i.needs::text, 'needed_by', found.id from json_each_text(found.needs::json) need
      cross join lateral (select * from intentd.intents where id = need.value limit 1) i
      where found.kind is distinct from 'needs' and ${isWithin}
    ) next
  )
  select id, kind, other from found limit ${relatedMax + 1}`;

type Row = { id: string; kind: Relation['kind'] | null; other: string };

/** The intents that are not about a value, but need one that is, or are needed by one. Null: there are too many. */
export async function readRelated(
  ledger: Ledger,
  about: string,
  { tenant, agent, userDigest }: Owner,
): Promise<Map<string, Relation> | null> {
  const user = userDigest === undefined ? null : (userDigest ?? '');
  const rows = await query<Row>(ledger.sql, related, aboutValue(ledger, about), tenant, agent, user);
  if (rows.length > relatedMax) return null;
  const direct = new Set(rows.flatMap(({ id, kind }) => (kind ? [] : id)));
  return new Map(
    rows.flatMap(({ id, kind, other }) => (kind && !direct.has(id) ? [[id, { kind, receipt: other }]] : [])),
  );
}
