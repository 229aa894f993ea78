import { connectByHand } from '../../support/postgres.ts';
import { clientFor } from '../../support/service.ts';
import { median } from '../load.ts';
import { counted, medians, printTable, using, warmUp, whole } from '../measure.ts';
import { scratchDatabase, startIntentd } from '../systems.ts';
import { besideOthers } from './neighbors.ts';

const receipts = 1_000_000;
const realIntents = 20_000;

/** Copies one real intent's rows, under new ids and keys spread over the past days. Half are another agent's and action's. */
async function fill(sql) {
  const [{ id: model }] = await sql`select id from intentd.intents limit 1`;
  const [{ count }] = await sql`select count(*)::int from intentd.intents`;
  const time = `(${Date.now() - 3_600_000}::bigint - (${receipts} - g) * 100)`;
  const id = `'rcpt_' || lpad(to_hex(${time}), 12, '0') || '0000' || left(md5(g::text), 16)`;
  const own = {
    intents: {
      id,
      key: `encode(sha256(g::text::bytea), 'hex')`,
      agent: `(array['bot', 'other'])[g % 2 + 1]`,
      action: `(array['payments.charge', 'payments.charge1'])[g % 2 + 1]`,
      about: 'hashtextextended(g::text, 0)',
      created_at: `to_timestamp(${time} / 1000.0)`,
    },
    states: { id },
    events: { intent_id: id },
  };
  // With no triggers, so that the feed is not left a million entries to seal.
  await sql`set session_replication_role = replica`;
  for (const [table, values] of Object.entries(own)) {
    const columns = await sql`
      select column_name as name from information_schema.columns
      where table_schema = 'intentd' and table_name = ${table} and is_identity = 'NO' and is_generated = 'NEVER'`;
    const names = columns.map(({ name }) => name);
    await sql.unsafe(`
      insert into intentd.${table} (${names.map((name) => `"${name}"`)}) select ${names.map((name) => values[name] ?? `t.${name}`)}
      from intentd.${table} t, generate_series(1, ${receipts - count}) g where t.${Object.keys(values)[0]} = '${model}'`);
  }
  await sql`vacuum analyze`;
  await sql`checkpoint`;
}

const reads = [
  '/v1/receipts',
  ...['held', 'unknown', 'queued,running', 'failed', 'succeeded'].map((status) => `/v1/receipts?status=${status}`),
  ...['action=payments.charge', 'action=none', 'agent=bot', 'connector=none', 'flow=none', 'about=ord_1'].map(
    (filter) => `/v1/receipts?${filter}`,
  ),
  '/v1/receipts?status=failed&agent=bot',
  '/v1/receipts?agent=bot&action=payments.charge1',
  '/v1/receipts?status=succeeded&about=ord_1',
  '/v1/receipts?since=2000-01-01T00:00:00Z',
  '/v1/receipts?about=ord_1&related=true',
  `/v1/receipts?before=rcpt_${'0'.repeat(32)}`,
  '/v1/plans',
  '/v1/pauses',
  '/v1/status',
  '/v1/overview',
  '/metrics',
];

async function timeReads({ url }) {
  const boss = clientFor(url, 'boss-token');
  const times = [];
  for (const path of reads) {
    const runs = [];
    while (runs.length < 9) {
      const startedAt = performance.now();
      const { status } = await boss.get(path);
      if (status !== 200) throw new Error(`${path} answered ${status}`);
      runs.push(performance.now() - startedAt);
    }
    times.push({ path, ms: median(runs) });
  }
  return times.sort((a, b) => b.ms - a.ms)[0];
}

async function scannedRows(sql) {
  // A backend reports its counts when it ends.
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const [{ rows }] = await sql`
    select sum(seq_tup_read)::float8 as rows from pg_stat_user_tables
    where schemaname = 'intentd' and relname in ('intents', 'states', 'events')`;
  return rows;
}

async function bytesPerIntent(url) {
  const sql = connectByHand(url, { max: 1 });
  await sql`vacuum`;
  const [{ bytes }] = await sql`
    select sum(pg_total_relation_size(relid))::float8 / (select count(*) from intentd.intents) as bytes
    from pg_stat_user_tables where schemaname = 'intentd'`;
  await sql.end();
  return bytes;
}

export async function scale(bench) {
  const database = await scratchDatabase(bench);
  await using(startIntentd(bench, { database }), (system) =>
    counted(bench, system, { clients: 64, count: realIntents }),
  );
  const bytes = await bytesPerIntent(database.url);
  const filler = connectByHand(database.url, { max: 1 });
  await fill(filler);
  await filler.end();

  const sql = connectByHand(database.url, { max: 1 });
  const scannedBefore = await scannedRows(sql);
  const run = (options) => () =>
    using(startIntentd(bench, options), async (system) => {
      await warmUp(bench, system);
      const { rate } = await counted(bench, system, { clients: 64, seconds: bench.seconds });
      return { rate, startMs: system.startMs };
    });
  const { empty, full } = await medians(bench, { empty: run({}), full: run({ database }) });
  const slowest = await using(startIntentd(bench, { database }), timeReads);
  const scanned = (await scannedRows(sql)) - scannedBefore;
  await sql.end();
  const beside = await besideOthers(bench, database);
  await database.drop();

  printTable(
    `With ${whole(receipts)} receipts in the ledger`,
    ['', 'measured'],
    [
      [
        'Intents a second at 64 clients',
        `${whole(full.rate)} (${(full.rate / empty.rate).toFixed(2)}× the ${whole(empty.rate)} of an empty ledger)`,
      ],
      [`The slowest of ${reads.length} list and console queries`, `${slowest.ms.toFixed(1)} ms (${slowest.path})`],
      ['Rows read by table scans in all of this, sweeps included', whole(scanned)],
      ['Start-up', `${whole(full.startMs)} ms (${whole(empty.startMs)} ms with a ledger to create)`],
      [`Bytes stored for each intent, with indexes, over ${whole(realIntents)} real ones`, whole(bytes)],
      ...beside,
    ],
  );
}
