import type postgres from 'postgres';
import { type Database, DatabaseOpenError } from './database.ts';
import { inTransaction } from './statement.ts';

/** A row can hold a few MiB. */
const rowsPerStatement = 100;
const noted = ['intents', 'events', 'request_keys'];

/**
 * Makes `target` the very ledger that `source` is, with its id, salt and signing key, or changes nothing. Both have
 * this release's format, and nothing else may be using either.
 */
export function copyLedger(source: Database, target: Database): Promise<void> {
  return target.withoutTimeouts((sql) =>
    inTransaction(sql, async (into) => {
      await into`lock table intentd.key_spaces`;
      // Every process writes here as it starts. One that runs would go on with the id and salt that it has read.
      if ((await into`select from intentd.key_spaces limit 1`).length > 0) {
        throw new DatabaseOpenError('The ledger at DATABASE_URL has been in use. Move into a database that is new.');
      }
      await into`delete from intentd.ledger`;
      await into`delete from intentd.feed`;
      const tables =
        await into`select tablename from pg_tables where schemaname = 'intentd' and tablename <> 'migrations'`;
      // The feed is copied as it is, so the rows must not join it a second time.
      for (const table of noted) await into.unsafe(`alter table intentd.${table} disable trigger note_unsealed`);
      for (const { tablename } of tables) await copyTable(source.sql, into, `intentd."${tablename}"`);
      for (const table of noted) await into.unsafe(`alter table intentd.${table} enable trigger note_unsealed`);
      // The copy is whole, so its new place is no sign of a restore.
      await into`update intentd.ledger set site = intentd.site()`;
    }),
  );
}

/** Rows travel in Postgres's own text form, so that no value is reread on the way. */
async function copyTable(from: postgres.Sql, into: postgres.TransactionSql, table: string): Promise<void> {
  const insert = `
    insert into ${table} overriding system value
    select (copied).* from (select value::${table} as copied from json_array_elements_text($1::text::json) offset 0) rows`;
  for await (const rows of from.unsafe(`select t::text as text from ${table} t`).cursor(rowsPerStatement)) {
    await into.unsafe(insert, [JSON.stringify(rows.map(({ text }) => text))]);
  }
  const counters =
    await into`select attname from pg_attribute where attrelid = ${table}::text::regclass and attidentity <> ''`;
  for (const { attname } of counters) {
    await into.unsafe(`select setval(pg_get_serial_sequence($1, $2), max("${attname}")) from ${table}`, [
      table,
      attname,
    ]);
  }
}
