import { search } from '../../../ledger/db/statement.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { type Owner, ownerConditions } from '../../../ledger/queries/owner.ts';
import { withState } from '../../../ledger/records.ts';

/** Oldest first, an owner's intents of one flow, up to `through`, that have had an effect or may have one. */
export async function readFlowIds(
  { sql }: Ledger,
  owner: Owner,
  flow: string,
  through: string | null,
  limit: number,
): Promise<string[]> {
  const values = [flow, through ?? '~'];
  const isOwn = ownerConditions(owner, (value) => `$${values.push(value)}`).join(' and ');
  const text = `
    select i.id from intentd.intents i ${withState}
    where i.flow = $1 and ${isOwn} and i.id <= $2 and (s.finished_at is null or s.status = 'succeeded')
    order by i.id limit ${limit}`;
  return (await search<{ id: string }>(sql, text, values)).map(({ id }) => id);
}
