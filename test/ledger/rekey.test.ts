import { expect, onTestFinished, test } from 'vitest';
import { prepareSubmission } from '../../services/kernel/submission.ts';
import { admitter } from '../../services/ledger/admit.ts';
import { connectDatabase } from '../../services/ledger/database.ts';
import { adoptKeySpaces } from '../../services/ledger/key-spaces.ts';
import { openLedger } from '../../services/ledger/ledger.ts';
import { rekey } from '../../services/ledger/rekey/run.ts';
import { freshDatabase } from '../support/database.ts';
import { hasPostgres } from '../support/programs.ts';
import { thing, workspaceOf } from '../support/things.ts';
import { catalogOf } from '../support/workspace.ts';

const log = { debug() {}, info() {}, warn() {}, error() {} };
const catalogWith = (more, kind = 'a') =>
  catalogOf(workspaceOf([thing(kind, more)]), { SANDBOX_URL: 'http://127.0.0.1:1' });
const lowercase = { properties: { id: { type: 'string', normalize: ['lowercase'] } } };
const options = { renames: new Map(), retires: [], dryRun: false, acceptRisk: false, listedMax: 1, onProgress() {} };

async function ledgerUnder(first) {
  const database = await connectDatabase(await freshDatabase(), log);
  onTestFinished(() => database.close());
  const ledger = await openLedger(database, log);
  await adoptKeySpaces(ledger, first);
  const admit = admitter(ledger);
  function submit(catalog, id) {
    const [action] = catalog.actions.keys();
    const circumstances = { catalog, principal: catalog.principals.get('bot'), salt: ledger.salt, now: 0 };
    return admit(prepareSubmission({ action, params: { id, amount: 1 } }, circumstances).submission);
  }
  return { ledger, submit };
}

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
