import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../../services/client/index.ts';
import { expectWholeFeed, readFeed } from '../../support/feed.ts';
import { connectByHand, queryOnce, startPgBouncer } from '../../support/postgres.ts';
import { hasPgBouncer, hasPostgres } from '../../support/programs.ts';
import { createStack } from '../../support/stack.ts';
import { principal, thing, workspaceOf } from '../../support/things.ts';
import { until } from '../../support/until.ts';

const principals = [
  principal('bot'),
  principal('boss', 'operator'),
  principal('acme-bot', 'agent', { tenant: 'acme' }),
  principal('acme-viewer', 'viewer', { tenant: 'acme' }),
];

describe.runIf(hasPostgres)('the feed', () => {
  let [stack, bouncer, first, second, boss] = [];
  const now = async () => (await boss.get('/v1/events?after=now')).body.next_cursor;
  const run = async (kind, id, who = 'bot') => (await first.as(who).run(`things.${kind}`, { id, amount: 1 })).body;

  beforeAll(async () => {
    stack = await createStack(workspaceOf([thing('widget'), thing('gadget')], { principals }));
    bouncer = hasPgBouncer ? await startPgBouncer(stack.databaseUrl) : undefined;
    const env = bouncer && { DATABASE_URL: bouncer.url };
    [first, second] = await Promise.all([stack.start(), stack.start({ env })]);
    boss = first.as('boss');
  });
  afterAll(async () => {
    await stack.close();
    await bouncer?.stop();
  });

  test('under concurrent writers and sealers, a follower misses no event and gets none twice', async () => {
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const seen = [[], []];
    for (const [at, { url }] of [first, second].entries()) {
      const events = createClient({ url, token: 'boss-token' }).follow(
        { limit: at ? 7 : 1000 },
        { signal: stop.signal },
      );
      void (async () => {
        for await (const event of events) seen[at].push(event);
      })().catch(() => {});
    }

    const { id } = await run('widget', 'slow');
    // This writer takes its number first, and commits after all the others have been sealed.
    const sql = connectByHand(stack.databaseUrl, { max: 1 });
    onTestFinished(() => sql.end());
    await sql.begin(async (slow) => {
      await slow`insert into intentd.events (intent_id, at, type, actor) values (${id}, now(), 'dry_run', 'slow')`;
      await Promise.all(
        Array.from({ length: 16 }, async (_, writer) => {
          const bot = [first, second][writer % 2].as('bot');
          for (let n = 0; n < 5; n++) await bot.submit('things.widget', { id: `w${writer}-${n}`, amount: 1 });
        }),
      );
      await until(() => seen.every((events) => events.filter(({ status }) => status === 'succeeded').length === 81));
    });
    await until(() => seen.every((events) => events.at(-1).actor === 'slow'));

    const [{ count }] = await queryOnce(
      stack.databaseUrl,
      'select ((select count(*) from intentd.events) + (select count(*) from intentd.intents))::integer as count',
    );
    expect(seen[0]).toHaveLength(count);
    expect(seen[1]).toEqual(seen[0]);
    expect(await readFeed(boss, '', seen[0][40].cursor)).toEqual(seen[0].slice(41));
    await expectWholeFeed(second);
  });

  test('a statement with more rows than a run holds is sealed whole, and a filter finds what follows it', async () => {
    const { id } = await run('widget', 'many');
    const after = await now();
    await queryOnce(
      stack.databaseUrl,
      `insert into intentd.events (intent_id, at, type, data)
       select '${id}', now(), 'replayed', json_build_object('count', n) from generate_series(1, 2100) n`,
    );
    const last = await run('gadget', 'last');
    const counts = (await readFeed(boss, 'type=replayed&limit=1000', after)).map(({ data }) => data.count);
    expect(counts).toEqual(Array.from({ length: 2100 }, (_, n) => n + 1));
    expect(await readFeed(boss, 'action=*.gad*,none&type=admitted,erased', after)).toMatchObject([
      { receipt: last.id, ref: last.ref, key: last.key, status: 'queued', content: { params: last.params } },
    ]);
  });

  test('a tenant sees only its own, and nobody sees what was erased', async () => {
    const after = await now();
    const [, own] = [await run('widget', 'theirs'), await run('widget', 'private', 'acme-bot')];
    const viewer = first.as('acme-viewer');
    const before = await readFeed(viewer);
    expect(before.map(({ receipt }) => receipt)).toEqual([own.id, own.id]);
    expect(JSON.stringify(before)).toContain('private');
    expect((await viewer.get('/v1/events/copy')).body.code).toBe('forbidden');

    const waiting = viewer.get(`/v1/events?wait=30&after=${before.at(-1).cursor}`);
    await boss.post(`/v1/receipts/${own.id}/erase`);
    expect((await waiting).body.data).toMatchObject([{ type: 'erased', actor: 'boss' }]);
    expect(JSON.stringify(await readFeed(boss, '', after))).not.toContain('private');
    expect(JSON.stringify((await boss.get(`/v1/events/copy?after=${after}`)).body)).not.toContain('private');
  });

  test('a bad cursor or filter is refused, and the lag is a metric', async () => {
    for (const query of ['after=7', `after=${'0'.repeat(32)}`, 'type=nope', 'limit=0', 'agent=bot']) {
      expect((await boss.get(`/v1/events?${query}`)).body.code, query).toBe('malformed_request');
    }
    await now();
    expect((await boss.get('/metrics')).body).toMatch(/^intentd_feed_unsealed 0\n(.*\n)*intentd_feed_lag_seconds 0$/m);
  });
});
