import { expect, test } from 'vitest';
import { rekey } from '../../../services/features/rekey/ledger/run.ts';
import { adoptKeySpaces } from '../../../services/ledger/admission/key-spaces.ts';
import { catalogFor, ledgerUnder, lowercase, rekeyOptions as options } from '../../ledger/support.ts';
import { hasPostgres } from '../../support/programs.ts';
import { principal, thing } from '../../support/things.ts';

const catalogWith = (more, kind = 'a') => catalogFor([thing(kind, more)]);

/** More than a page of moves, so that intents want places that later pages have yet to leave. */
const pairs = 2600;

test.skipIf(!hasPostgres)(
  'a rekey takes in what is admitted while it computes, and goes on where it stopped',
  async () => {
    const [before, after] = [await catalogWith({}), await catalogWith(lowercase)];
    const { ledger, submit } = await ledgerUnder(before);
    for (const letter of 'Xx') await Promise.all(Array.from({ length: pairs }, (_, n) => submit(before, letter + n)));

    const stop = (_phase, done) => {
      if (done >= 1000) throw new Error('stopped');
    };
    await expect(rekey(ledger, after, { ...options, onProgress: stop })).rejects.toThrow('stopped');
    expect((await submit(before, 'Between')).is).toBe('new');

    const progress = [];
    const meanwhile = [];
    function onProgress(_phase, done) {
      progress.push(done);
      const id = `Meanwhile${progress.length}`;
      meanwhile.push(submit(before, id).then((admission) => ({ id, admission })));
    }
    const { survey } = await rekey(ledger, after, { ...options, onProgress });
    expect([progress[0], survey.merges.count]).toEqual([1500, pairs]);
    expect(await adoptKeySpaces(ledger, after)).toEqual([]);

    const answers = await Promise.all(meanwhile);
    expect(new Set(answers.map(({ admission }) => admission.problem?.code ?? admission.is))).toEqual(
      new Set(['new', 'unavailable']),
    );
    for (const { id, admission } of answers) {
      expect((await submit(after, id)).is).toBe(admission.is === 'new' ? 'replayed' : 'new');
    }
    const places = await ledger.sql`
    select left(params->>'id', 1) as letter, place, count(*)::integer from intentd.intents
    where params->>'id' ilike 'x%' group by 1, 2 order by 2`;
    expect([...places]).toEqual([
      { letter: 'X', place: 0, count: pairs },
      { letter: 'x', place: 1, count: pairs },
    ]);
  },
);

test.skipIf(!hasPostgres)(
  'the keys of an action that is gone follow the last action out of its key space',
  async () => {
    const first = await catalogWith({});
    const { ledger, submit } = await ledgerUnder(first);
    await submit(first, 'X');
    expect(await adoptKeySpaces(ledger, await catalogWith({ key_space: 'things.a' }, 'b'))).toEqual([]);

    // The second edit finds the intent only if the first has recorded where it went.
    for (const edit of [{}, lowercase]) {
      const catalog = await catalogWith(edit, 'b');
      expect(await adoptKeySpaces(ledger, catalog)).toMatchObject([{ message: expect.stringContaining('rekey') }]);
      expect((await rekey(ledger, catalog, options)).survey.new_keys).toBe(1);
      expect(await adoptKeySpaces(ledger, catalog)).toEqual([]);
      expect((await submit(catalog, 'X')).problem?.code).toBe('intent_conflict');
    }
  },
);

test.skipIf(!hasPostgres)('a refused rekey does not let intents in behind one that goes on', async () => {
  const [before, after] = [await catalogWith(lowercase), await catalogWith({})];
  const { ledger, submit } = await ledgerUnder(before);
  await submit(before, 'at risk');

  // The refused run comes just before the other's last transaction, which follows its second survey.
  let surveys = 0;
  async function interrupted(sql, ...given) {
    const result = await sql.begin(...given);
    if (!result?.at_risk || ++surveys < 2) return result;
    expect((await rekey(ledger, after, options)).outcome).toBe('refused');
    expect((await submit(before, 'late')).is).toBe('new');
    return result;
  }
  const withoutTimeouts = (work) =>
    ledger.database.withoutTimeouts((sql) =>
      work(Object.assign((...query) => sql(...query), sql, { begin: (...given) => interrupted(sql, ...given) })),
    );
  const accepted = { ...options, acceptRisk: true };
  const overtaken = await rekey({ ...ledger, database: { withoutTimeouts } }, after, accepted).catch(String);
  expect(overtaken).toContain('Another rekey has taken over');
  expect((await rekey(ledger, after, accepted)).survey.intents).toBe(2);
});

test.skipIf(!hasPostgres)('a rekey to and from scope: user gives no user a second effect, or another’s', async () => {
  const principals = [principal('bot', 'agent', { names_user: true })];
  const [shared, own] = await Promise.all(
    ['tenant', 'user'].map((scope) => catalogFor([thing('a', { scope })], { principals })),
  );
  const { ledger, submit } = await ledgerUnder(shared);
  async function answers(catalog, ...users) {
    const admissions = [];
    for (const user of users) admissions.push(await submit(catalog, 'x', { user }));
    return admissions.map(({ is, record, problem }) => problem?.code ?? `${is} ${record.intent.user}`);
  }
  expect(await answers(shared, 'ann', 'bob')).toEqual(['new ann', 'intent_conflict']);
  expect(await adoptKeySpaces(ledger, own)).toMatchObject([{ message: expect.stringContaining('intentd rekey') }]);
  await rekey(ledger, own, options);
  expect(await answers(own, 'ann', 'bob')).toEqual(['replayed ann', 'new bob']);
  await rekey(ledger, shared, options);
  expect(await answers(shared, 'ann', 'bob', 'cy', null)).toEqual([
    'replayed ann',
    'replayed bob',
    'intent_conflict',
    'intent_conflict',
  ]);

  await submit(shared, 'for nobody');
  expect(JSON.stringify(await rekey(ledger, own, { ...options, dryRun: true }))).toContain('no usable /user');
});
