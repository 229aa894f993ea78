import {
  assertSchemaCompatibility,
  LATEST_SCHEMA_VERSION,
  MIGRATION_ADVISORY_LOCK_KEY,
  type PgQueryable,
  runMigrations,
  SchemaMigrationRequiredError,
} from 'bullmq';
import type postgres from 'postgres';

/** Not BullMQ's default, which another application in the same database may be using for jobs that must last. */
export const queueSchema = 'intentd_queue';

/** The tables that jobs pass through, each before any that it refers to. */
const jobTables = ['job_log', 'job_dependency', 'job'];

function queryable(sql: postgres.ISql): PgQueryable {
  return {
    query: async <Row>(text: string, params: readonly unknown[] = []) => ({
      rows: await sql.unsafe<Row[]>(text, params as postgres.Serializable[]),
    }),
  };
}

/** One read: it takes no lock and needs no right to create. */
export async function isQueueSchemaCurrent(sql: postgres.ISql): Promise<boolean> {
  try {
    return (await assertSchemaCompatibility(queryable(sql), queueSchema)) >= LATEST_SCHEMA_VERSION;
  } catch (error) {
    if (error instanceof SchemaMigrationRequiredError) return false;
    throw error;
  }
}

/** Applies BullMQ's migrations and fits the result to wake-ups, in one transaction. Many processes may call it at once. */
export async function migrateQueueSchema(sql: postgres.Sql): Promise<void> {
  await sql.begin(async (tx) => {
    await tx`select pg_advisory_xact_lock(${MIGRATION_ADVISORY_LOCK_KEY}, hashtext(${queueSchema}))`;
    // A query of the catalog, unlike `to_regclass`, is sure to see what the lock's last holder committed.
    const [exists] = await tx`select from pg_tables where schemaname = ${queueSchema} and tablename = 'migration'`;
    if (exists && (await isQueueSchemaCurrent(tx))) return;

    // BullMQ's migrations expect its tables as it left them.
    for (const table of exists ? jobTables.toReversed() : []) {
      await tx`alter table ${tx.identifier(queueSchema, table)} set logged`;
    }
    const { query } = queryable(tx);
    const inOurTransaction: PgQueryable = {
      query: async (text, params) => (/^(BEGIN|COMMIT|ROLLBACK)$/.test(text) ? { rows: [] } : query(text, params)),
    };
    await runMigrations(inOurTransaction, queueSchema);

    // A job may be lost, so none of its three commits need wait for the disk. A crash empties these tables.
    for (const table of jobTables) await tx`alter table ${tx.identifier(queueSchema, table)} set unlogged`;
    // BullMQ has no switch for its events, which cost a row and a NOTIFY at each step. Nobody reads them.
    await tx`
      create or replace function ${tx.identifier(queueSchema)}.publish_event(p_queue text, p_event text, p_data jsonb)
      returns bigint language sql as 'select null::bigint'`;
  });
}
