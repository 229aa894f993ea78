import { problem } from '../contract/problem.ts';
import type { Admission } from '../kernel/admit.ts';
import { type Answer, admitAll, type Batch, type BatchFacts, roomWanted } from '../kernel/batch.ts';
import type { Submission } from '../kernel/submission.ts';
import { gather, type Job } from './gather.ts';
import { readBindings, readHistories } from './histories.ts';
import { newId } from './ids.ts';
import { insertBatch } from './insert.ts';
import { KeySpaceStamps } from './key-spaces.ts';
import type { Ledger } from './ledger.ts';
import { isContention } from './statement.ts';
import { makeRoom, readUsages } from './usage.ts';

/** Each lost race is another's progress, so few are lost in a row. */
const racesLostMax = 5;

export type Admit = (submission: Submission, bytes?: number) => Promise<Admission>;

/**
 * The one way in. It loads the facts, lets the kernel decide, and writes the decision. The facts may be stale by then:
 * constraints catch that, and the batch is decided again.
 */
export function admitter(ledger: Ledger): Admit {
  const stamps = new KeySpaceStamps(ledger);

  function answer(job: Job<Submission, Admission>, { admission, submission }: Answer): void {
    job.resolve(admission);
    if (!submission.dryRun) ledger.news.emit('admission', admission, submission);
  }

  async function attempt(jobs: Job<Submission, Admission>[]): Promise<void> {
    if (jobs.some(({ item }) => !stamps.fit(item.action))) await stamps.refresh();
    for (const job of jobs) if (!stamps.fit(job.item.action)) job.resolve(redefined(job.item));
    const open = jobs.filter((job) => !job.done);
    const submissions = open.map((job) => job.item);

    const batch = await decide(ledger, submissions, stamps);
    const answerAll = (onlySettled: boolean) => {
      for (const [at, job] of open.entries()) {
        const given = batch.answers[at] as Answer;
        if (!job.done && (given.settled || !onlySettled)) answer(job, given);
      }
    };
    answerAll(true);
    if (batch.intents.length > 0 || batch.bindings.size > 0) await insertBatch(ledger, batch, stamps);
    answerAll(false);
  }

  return gather(async (jobs) => {
    for (let lost = 1; ; lost++) {
      try {
        return await attempt(jobs.filter((job) => !job.done));
      } catch (error) {
        if (!isContention(error) || lost === racesLostMax) throw error;
        await stamps.refresh();
      }
    }
  });
}

async function decide(ledger: Ledger, submissions: Submission[], stamps: KeySpaceStamps): Promise<Batch> {
  // Bindings first: a history read after them is at least as new as the intents that they name.
  const bindings = await readBindings(ledger, submissions);
  const histories = await readHistories(ledger, submissions);
  const now = ledger.clock.now();
  const facts: BatchFacts = {
    ledgerId: ledger.id,
    salt: ledger.salt,
    now,
    newId: () => newId('rcpt', now),
    generation: (keySpace) => stamps.generation(keySpace),
    histories,
    bindings,
    usages: new Map(),
  };

  // Which buckets matter is known only after deciding. If each has room for all that is asked, that decision stands.
  const hopeful = admitAll(submissions, facts);
  const wanted = roomWanted(hopeful);
  if (wanted.size === 0) return hopeful;
  const usages = await readUsages(ledger, [...wanted.keys()]);
  const tight = new Map([...wanted].filter(([bucket, room]) => (usages.get(bucket)?.used ?? 0n) > room));
  if (tight.size === 0) return hopeful;

  for (const [bucket, usage] of await makeRoom(ledger, tight)) usages.set(bucket, usage);
  return admitAll(submissions, { ...facts, usages });
}

function redefined({ action }: Submission): Admission {
  const detail = `The keys of ${action.name} are being redefined, and this process has not taken up the change yet.`;
  return { is: 'refused', problem: problem('unavailable', detail, { retry_after: 2 }) };
}
