import { readdirSync, readFileSync } from 'node:fs';
import type postgres from 'postgres';
import { type Database, DatabaseOpenError } from './database.ts';
import { format, migrations, migrationsFolder } from './format.ts';
import { inTransaction } from './statement.ts';

const insufficientPrivilege = '42501';

/**
 * Brings the ledger to this release's format, after which no older process can write to it. Any number of processes may
 * call it at once.
 */
export async function migrate(database: Database): Promise<void> {
  await applyMigrations(database).catch((cause) => {
    if (cause?.code !== insufficientPrivilege) throw cause;
    const advice = `Run "intentd migrate --grant" as the ledger's owner`;
    throw new DatabaseOpenError(`This database role cannot make the ledger ready (${cause.message}). ${advice}.`);
  });
}

async function applyMigrations(database: Database): Promise<void> {
  // With nothing to apply it needs no right to create, so a restricted role can start.
  if ((await formatOf(database.sql)) === format) return;

  await database.withoutTimeouts((sql) =>
    inTransaction(sql, async (transaction) => {
      const run = (file: URL) => transaction.unsafe(readFileSync(file, 'utf8')).simple();
      await transaction`select pg_advisory_xact_lock(hashtext('intentd.migrations'))`;
      const applied = await formatOf(transaction);
      if (applied === format) return;
      if (applied === 0) {
        await transaction`create schema if not exists intentd`;
        await transaction`
          create table intentd.migrations (version integer primary key, applied_at timestamptz not null default now())`;
      }
      await run(new URL('lock-tables.sql', import.meta.url));
      await transaction`drop function if exists intentd.refuse_other_format cascade`;
      for (const version of migrations.slice(applied)) {
        const files = new URL(`${version}/`, migrationsFolder);
        for (const file of readdirSync(files).sort()) await run(new URL(file, files));
        await transaction`insert into intentd.migrations values (${Number(version)}, clock_timestamp())`;
      }
      await run(new URL('guard-format.sql', import.meta.url));
    }),
  );
}

/** For tools that must change nothing: it throws unless the ledger is there, in this release's format. */
export async function expectMigrated(database: Database): Promise<void> {
  const found = await formatOf(database.sql);
  if (found === 0) throw new DatabaseOpenError('This database holds no ledger: intentd has never served from it.');
  if (found < format) throw new DatabaseOpenError(`The ledger has format ${found}. Run "intentd migrate" first.`);
}

async function formatOf(sql: postgres.Sql | postgres.TransactionSql): Promise<number> {
  const tables = await sql`select from pg_tables where schemaname = 'intentd' and tablename = 'migrations'`;
  if (tables.length === 0) return 0;
  const [row] = await sql<{ version: number }[]>`select coalesce(max(version), 0) as version from intentd.migrations`;
  const version = row?.version ?? 0;
  if (version > format) {
    throw new DatabaseOpenError(
      `The ledger has format ${version}, and this release knows formats up to ${format}. Run a newer intentd.`,
    );
  }
  return version;
}
