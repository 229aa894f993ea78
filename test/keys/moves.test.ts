import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gate } from '../../services/kernel/execution/gate.ts';
import { moveStatement } from '../../services/ledger/admission/former-keys.ts';
import { adoptKeySpaces } from '../../services/ledger/admission/key-spaces.ts';
import { rederiveThePast } from '../../services/ledger/admission/rederive.ts';
import { query, transact } from '../../services/ledger/db/statement.ts';
import { workLoader } from '../../services/ledger/execution/work.ts';
import { catalogFor, ledgerUnder } from '../ledger/support.ts';
import { hasPostgres } from '../support/programs.ts';
import { thing } from '../support/things.ts';
import { spellingsOf } from './scene.ts';

const insert = `
  insert into intentd.intents (id, key, place, ref, created_at, expires_at, key_space, tenant, agent, action, connector,
    guarantee, fingerprint, decision)
  select id, key, place, id, now(), now(), 'a', 'default', 'bot', 'a', 'keyed', 'at_most_once', '', '{}'
  from json_to_recordset($1::text::json) as r(id text, key text, place integer)`;

test.runIf(hasPostgres)(
  'moves keep the order within each key, and a merged key ends past every place that it had',
  async () => {
    const { ledger } = await ledgerUnder(await catalogFor([thing('a')]));
    const keyName = fc.constantFrom('a', 'b', 'c');
    const intents = fc.array(fc.record({ was: keyName, key: keyName, gap: fc.nat(1), age: fc.nat(9) }), {
      maxLength: 8,
    });
    let [round, merges] = [0, 0];
    const property = fc.asyncProperty(intents, async (drawn) => {
      const prefix = `${round++}-`;
      const next = {};
      const rows = drawn.map(({ was, key, gap, age }, at) => {
        next[was] = (next[was] ?? -1) + 1 + gap;
        return { id: `${prefix}${age}${at}`, was: prefix + was, key: prefix + key, place: next[was] };
      });
      await query(ledger.sql, insert, JSON.stringify(rows.map((row) => ({ ...row, key: row.was }))));
      await transact(
        ledger.sql,
        moveStatement(
          ledger,
          rows.filter(({ was, key }) => was !== key),
        ),
      );
      const found = await query(
        ledger.sql,
        'select id, key, place from intentd.intents where id like $1',
        `${prefix}%`,
      );
      const now = ({ id }) => found.find((row) => row.id === id);

      for (const row of rows) {
        expect(now(row).key).toBe(row.key);
        const together = rows.filter(({ key }) => key === row.key);
        const earlier = together.filter(({ was, place }) => was === row.was && place < row.place);
        for (const other of earlier) expect(now(other).place).toBeLessThan(now(row).place);
        if (earlier.length === 0 && together.every(({ was }) => was === row.was))
          expect(now(row).place).toBe(row.place);
        if (together.every(({ was }) => was === row.was)) continue;
        merges++;
        expect(Math.max(...together.map((each) => now(each).place))).toBeGreaterThan(row.place);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
    expect(merges).toBeGreaterThan(100);
  },
);

test.runIf(hasPostgres)(
  'until its intents have moved, only the action concerned is refused, and its writes wait',
  async () => {
    const replaces = ['things.a'];
    const timed = thing('a', { replaces, properties: { id: { type: 'string', format: 'date-time' } } });
    const [before, after] = await Promise.all(
      [thing('a', { replaces }), timed].map((first) => catalogFor([first, thing('b')])),
    );
    const { ledger, submit } = await ledgerUnder(before);
    const [utc, local] = spellingsOf(1);
    const { record } = await submit(before, local);

    expect(await adoptKeySpaces(ledger, after)).toEqual([]);
    for (const catalog of [after, before]) expect((await submit(catalog, utc)).problem.code).toBe('unavailable');
    expect((await submit(after, utc, { action: 'things.b' })).is).toBe('new');
    const load = workLoader(ledger, 4096);
    const step = async () =>
      gate(await load(record.intent, after), { catalog: after, now: ledger.clock.now() }, true).do;
    expect(await step()).toBe('write');
    while (await rederiveThePast(ledger, after));
    expect(await step()).toBe('send');
    expect(await submit(after, utc)).toMatchObject({ is: 'replayed', record: { intent: { id: record.intent.id } } });
  },
);
