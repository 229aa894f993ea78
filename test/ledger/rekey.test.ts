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
const catalogWith = (more) => catalogOf(workspaceOf([thing('a', more)]), { SANDBOX_URL: 'http://127.0.0.1:1' });

/** More than a page of moves, so that intents want places that later pages have yet to leave. */
const pairs = 2600;

test.skipIf(!hasPostgres)(
  'a rekey takes in what is admitted while it computes, and goes on where it stopped',
  async () => {
    const database = await connectDatabase(await freshDatabase(), log);
    onTestFinished(() => database.close());
    const ledger = await openLedger(database, log);
    const before = await catalogWith({});
    const after = await catalogWith({ properties: { id: { type: 'string', normalize: ['lowercase'] } } });
    await adoptKeySpaces(ledger, before);
    const admit = admitter(ledger);
    function submit(catalog, id) {
      const circumstances = { catalog, principal: catalog.principals.get('bot'), salt: ledger.salt, now: 0 };
      return admit(prepareSubmission({ action: 'things.a', params: { id, amount: 1 } }, circumstances).submission);
    }
    for (const letter of 'Xx') await Promise.all(Array.from({ length: pairs }, (_, n) => submit(before, letter + n)));

    const options = { renames: new Map(), retires: [], dryRun: false, acceptRisk: false, listedMax: 1 };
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
