import { extend } from '../../../services/kernel/execution/claim.ts';
import { changeFor, grantHeldBy, readReport } from '../../../services/kernel/execution/grant.ts';
import { settleSend } from '../../../services/kernel/execution/settle.ts';
import { submit } from './callers.ts';
import { outage } from './ledger.ts';
import { salt } from './links.ts';
import { declinedStatus } from './provider.ts';
import { Process, type Task } from './time.ts';
import type { World } from './world.ts';

const pollsMax = 6;

/** An agent's process that runs its own functions under grants. It is frozen and killed like any other. */
export class SimulatedGuard extends Process {
  constructor(protected readonly world: World) {
    super();
  }

  /** A framework that calls the function again and again, whatever became of the last call. */
  *framework(kind: string, item: string, amount: number): Task {
    const { dice, time } = this.world;
    for (let calls = 0; calls < 6 && !this.world.isCalm; calls++) {
      yield dice.between(0, 50_000);
      time.spawn(this.call(kind, { id: item, amount }), this);
    }
  }

  private *call(kind: string, params): Task {
    const { dice, time, judge } = this.world;
    const claimId = this.world.newId();
    for (let polls = 0; polls < pollsMax; polls++, yield dice.between(0, 3000)) {
      const sentAt = time.now;
      const answer = yield* this.request(this.ask({ action: `things.${kind}`, params, claim_id: claimId }));
      if (!answer?.grant) continue;
      const { record, grant } = answer;
      judge.acknowledged(record.intent.id);
      if (time.now >= sentAt + grant.deadline_ms) {
        judge.note('grant too late');
        return yield* this.report(record, { grant: grant.id, outcome: 'retry' });
      }
      judge.note(record.state.phase.earlier ? 'granted again' : 'granted');
      if (dice.chance(0.3)) time.spawn(this.extend(record, grant.id));
      const report = yield* this.work(record, grant);
      if (!this.world.isCalm && dice.chance(this.world.stalls)) yield dice.between(0, 120_000);
      return yield* this.report(record, { grant: grant.id, ...report });
    }
  }

  protected *work({ intent }, { ref, id: token }): Task<object> {
    const kind = intent.action.replace('things.', '');
    const body = JSON.stringify({ item: intent.params.id });
    const key = intent.guarantee === 'provider_key' ? ref : null;
    const sent = yield* this.world.provider.exchange(
      { host: 'own', method: 'POST', path: `/things/${kind}`, body, key, ref, token, user: null },
      5000,
    );
    if (sent.kind === 'unsent') return { outcome: 'retry' };
    if (sent.response?.status === declinedStatus) return { outcome: 'failed' };
    return sent.response?.status === 201
      ? { outcome: 'succeeded', result: sent.response.body }
      : { outcome: 'uncertain' };
  }

  /** The API serves a request to its end, even if its caller is gone. Its answer may be lost or slow. */
  protected *request(served: Task<object>): Task<object | undefined> {
    const { dice, ledger, time } = this.world;
    const seen = { isDone: false, answer: undefined };
    function* serve(): Task {
      seen.answer = yield* served;
      seen.isDone = true;
    }
    time.spawn(serve());
    while (!seen.isDone) yield 100;
    if (dice.chance(ledger.trouble)) yield dice.between(0, 12_000);
    return dice.chance(ledger.trouble) ? undefined : seen.answer;
  }

  protected *ask(request, agent = 'bot'): Task<object | undefined> {
    const askedAt = this.world.time.now;
    const admission = yield* submit(this.world, request, agent);
    if (!admission?.record || admission.problem) return admission;
    const asker = { agent, claimId: request.claim_id, salt };
    const held = (record) => grantHeldBy(record, asker, this.world.time.now, askedAt);
    const record = yield* this.change(admission.record, (work, moment) =>
      held(work.record) ? null : changeFor(work, asker, moment),
    );
    return record && { record, grant: held(record) };
  }

  private *extend(granted, grant: string): Task {
    yield this.world.dice.between(0, 12_000);
    yield* this.change(granted, ({ record }, { catalog, now }) =>
      extend(record, grant, catalog.actions.get(record.intent.action), now),
    );
  }

  protected *report(granted, report): Task {
    const settle = ({ record }, moment) =>
      settleSend(record, report.grant, readReport(record, report, 'bot', moment.catalog, moment.now), moment);
    const isGone = () => this.world.restores.tookReceipt(granted.intent.id);
    const restores = this.world.restores.count;
    while (!isGone() && !(yield* this.request(this.change(granted, settle)))) yield 500;
    if (report.outcome === 'succeeded') this.world.judge.replied(granted.intent.id, restores);
  }

  /** As the API does: load, decide, write, and again if the fence refuses. Nothing stands for a 503. */
  protected *change({ intent: { id } }, decide): Task<object | undefined> {
    const { ledger, time, dice } = this.world;
    for (;;) {
      const work = yield* ledger.call(() => ledger.load(id, this.world.pause, this.world.catalog));
      if (work === outage || !work) return undefined;
      const { catalog } = this.world;
      const change = decide(work, { catalog, now: time.now, jitter: dice.roll() });
      if (!change) return work.record;
      const written = yield* ledger.commit(change, catalog);
      if (written) return written === outage ? undefined : change.after;
    }
  }
}
