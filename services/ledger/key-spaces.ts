import type postgres from 'postgres';
import type { JsonObject } from '../contract/json.ts';
import type { LoadError } from '../contract/operations.ts';
import type { Action, Catalog } from '../kernel/catalog.ts';
import { keyDefinitionDigest } from '../kernel/identity.ts';
import type { Ledger } from './ledger.ts';

export interface KeySpaceRow {
  name: string;
  digest: string;
  generation: number;
  /** Every action that may have intents under it. */
  actions: string[];
}

type Sql = postgres.Sql | postgres.TransactionSql;

const readKeySpaces = (sql: Sql) =>
  sql<KeySpaceRow[]>`select name, digest, generation, actions from intentd.key_spaces`;

const digests = new WeakMap<Action, string>();

function digestOf(action: Action): string {
  if (!digests.has(action)) digests.set(action, keyDefinitionDigest(action));
  return digests.get(action) as string;
}

/** This process's copy of the recorded definitions. Each admission's transaction asserts that it is still true. */
export class KeySpaceStamps {
  private rows = new Map<string, KeySpaceRow>();

  constructor(private readonly ledger: Ledger) {}

  async refresh(): Promise<void> {
    this.rows = new Map((await readKeySpaces(this.ledger.sql)).map((row) => [row.name, row]));
  }

  fit(action: Action): boolean {
    const row = this.rows.get(action.keySpace);
    return row?.digest === digestOf(action) && row.actions.includes(action.name);
  }

  generation(keySpace: string): number {
    return this.rows.get(keySpace)?.generation ?? 0;
  }

  of(keySpaces: string[]): Record<string, string> {
    const stamp = (name: string) => `${this.rows.get(name)?.digest}:${this.generation(name)}`;
    return Object.fromEntries([...new Set(keySpaces)].map((name) => [name, stamp(name)]));
  }
}

/** Records how the workspace makes keys, unless that would let a remembered intent happen again. */
export async function adoptKeySpaces({ database, sql }: Ledger, catalog: Catalog): Promise<LoadError[]> {
  const actions = [...catalog.actions.values()];
  const isRecorded = (rows: KeySpaceRow[]) => (action: Action) =>
    rows.some(({ name, digest, actions }) => {
      return name === action.keySpace && digest === digestOf(action) && actions.includes(action.name);
    });
  if (actions.every(isRecorded(await readKeySpaces(sql)))) return [];

  return database.withoutTimeouts((patient) =>
    patient.begin('isolation level read committed', async (transaction) => {
      await transaction`select pg_advisory_xact_lock(hashtext('intentd.key_spaces'))`;
      const rows = await readKeySpaces(transaction);
      const changed = actions.filter((action) => !isRecorded(rows)(action));

      const errors: LoadError[] = [];
      for (const action of changed) {
        const danger = await dangerOf(transaction, action, rows, catalog);
        if (danger) errors.push({ ...action.source, column: 1, message: danger });
      }
      if (errors.length === 0) for (const action of changed) await record(transaction, action);
      return errors;
    }),
  );
}

async function dangerOf(sql: Sql, action: Action, rows: KeySpaceRow[], catalog: Catalog): Promise<string | null> {
  const again = 'so a retry of a recorded intent would take effect again';
  for (const row of rows) {
    if (row.name === action.keySpace) {
      if (row.digest === digestOf(action) || !(await remembered(sql, row.name, row.actions, action))) continue;
      return `The key of ${action.name} (its fields, their types, normalize or defaults, or its scope) has changed, ${again}. Run "intentd rekey", or undo the edit.`;
    }
    if (row.actions.includes(action.name) && (await remembered(sql, row.name, [action.name], action))) {
      return `${action.name} has left the key space ${row.name}, ${again}. Run "intentd rekey", or undo the edit.`;
    }
  }
  if (rows.some((row) => row.actions.includes(action.name))) return null;

  for (const row of rows.filter(({ name }) => name !== action.keySpace)) {
    for (const gone of row.actions.filter((name) => !catalog.actions.has(name))) {
      const last = await remembered(sql, row.name, [gone], null);
      if (!last || (row.digest !== digestOf(action) && action.prepare(last.params).errors.length > 0)) continue;
      return `${action.name} is new and looks like ${gone}, which is gone, ${again} under the new name. Run "intentd rekey --rename ${gone}=${action.name}", or "intentd rekey --retire ${gone}" if they are unrelated.`;
    }
  }
  return null;
}

/** The newest intent that still deduplicates, by the `remember` that it was recorded with or by the action's. */
async function remembered(sql: Sql, keySpace: string, actions: string[], current: Action | null) {
  const rememberMs = current ? current.rememberMs : 0;
  for (const action of actions) {
    const [row] = await sql<{ params: JsonObject | null }[]>`
      select i.params from intentd.intents i join intentd.states s using (id)
      where i.action = ${action} and i.key_space = ${keySpace} and i.place is not null and (
        s.finished_at is null or i.remember_ms is null or ${rememberMs}::float8 is null
        or s.finished_at + greatest(i.remember_ms, ${rememberMs}::float8) * interval '1 millisecond' > now())
      order by i.id desc limit 1`;
    if (row) return row;
  }
  return null;
}

async function record(sql: Sql, action: Action): Promise<void> {
  // Leaving a key space raises its generation, which stops processes that still admit this action into it.
  await sql`
    update intentd.key_spaces set actions = array_remove(actions, ${action.name}), generation = generation + 1
    where name <> ${action.keySpace} and ${action.name} = any(actions)`;
  await sql`
    insert into intentd.key_spaces as k (name, definition, digest, actions)
    values (${action.keySpace}, ${JSON.stringify(action.keyDefinition)}::text::json, ${digestOf(action)},
            array[${action.name}::text])
    on conflict (name) do update set definition = excluded.definition, digest = excluded.digest,
      actions = array_append(array_remove(k.actions, ${action.name}), ${action.name})`;
}
