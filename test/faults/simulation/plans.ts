import { keyClosedBy } from '../../../services/features/plans/kernel/change.ts';
import { consultPlans } from '../../../services/features/plans/kernel/history.ts';
import { draftPlan, reachedOf, requestKeyOf, supersededSteps } from '../../../services/features/plans/kernel/plan.ts';
import { afterAdmission, nextTurn, receiptsWanted } from '../../../services/features/plans/kernel/turn.ts';
import { toPlan } from '../../../services/features/plans/kernel/view.ts';
import { backUpTables } from './backup.ts';
import { admitted } from './callers.ts';
import { outage } from './ledger.ts';
import { salt } from './links.ts';
import { reverser } from './reversals.ts';
import { Process, type Task } from './time.ts';
import { kinds } from './workspaces.ts';
import type { World } from './world.ts';

const stepsPerPlan = 3;

/** The API processes' turns at plans. Turns overlap, freeze and die like anything else. */
export class Planner extends Process {
  /** By id: the plan, and what its last turn said it waits for. */
  private readonly rows = new Map();

  private readonly madeTimes = new Map<string, number>();

  constructor(private readonly world: World) {
    super();
  }

  backUp = () => backUpTables([this.rows]);
  madeAt = (id: string) => this.madeTimes.get(id);

  *agent(key: string): Task {
    const { dice, judge } = this.world;
    const items = Array.from({ length: stepsPerPlan }, (_, n) => `${key}-${n}`);
    judge.ordered(items);
    const steps = items.map((id, n) => ({
      id: `s${n}`,
      action: `things.${dice.pick(kinds)}`,
      params: { id, amount: dice.between(1, 60), note: n > 0 ? { $from: `s${n - 1}.result.id` } : 'first' },
    }));
    yield* this.insist({ key, steps }, items);
  }

  /** Its last step is often declined. Another agent may be doing and undoing its first step meanwhile. */
  *unwindingAgent(key: string): Task {
    const { dice, time } = this.world;
    const undoable = ['book', 'hold', 'rent', 'place', 'seek'];
    const chosen = [dice.pick(undoable), dice.pick(undoable), 'risky'];
    const items = chosen.map((_, n) => `${key}-${n}`);
    const steps = chosen.map((kind, n) => ({
      id: `s${n}`,
      action: `things.${kind}`,
      params: { id: items[n], amount: 1 },
    }));
    if (dice.chance(0.5)) time.spawn(reverser(this.world, chosen[0], items[0]));
    yield* this.insist({ key, steps, on_stop: 'undo' }, items);
  }

  /** Sends one plan again and again, and replaces it when it is told how. */
  private *insist(request, items: string[]): Task {
    const { dice, ledger } = this.world;
    const { key } = request;
    for (let retryOf = null; !this.world.isCalm; yield dice.between(0, 60_000)) {
      const restores = this.world.restores.count;
      const history = yield* ledger.call(() => this.history(key, retryOf));
      const ruling = history === outage ? null : consultPlans(history, retryOf);
      if (restores !== this.world.restores.count) continue;
      if (ruling?.is === 'replay') retryOf = this.view(ruling.plan).next.with?.retry_of ?? null;
      // A restore has taken the plan that it names.
      if (ruling?.is === 'refused') retryOf = null;
      if (ruling?.is !== 'new') continue;
      const plan = draftPlan(request, { ...this.viewer(), id: this.world.newId(), salt, replaces: ruling.replaces });
      yield* ledger.call(() => {
        const isTaken = this.history(key, null).newest?.sequence >= plan.sequence;
        if (isTaken || this.world.restores.pause || restores !== this.world.restores.count) return;
        this.madeTimes.set(plan.id, plan.createdAt);
        this.rows.set(plan.id, { plan, items, isDue: true, awaits: null });
      });
    }
  }

  /** A plan gets a turn only when its last one asked for it, so a wrong `awaits` or `isDue` leaves it stuck. */
  *turns(): Task {
    const { dice, ledger, time } = this.world;
    const phase = ({ state: { status } }) => (status === 'queued' ? 'running' : status);
    for (;;) {
      yield dice.between(0, 2000);
      for (const row of this.rows.values()) {
        const hasMoved = row.awaits !== null && phase(ledger.records.get(row.awaits.intent.id)) !== phase(row.awaits);
        if (hasMoved) this.rows.set(row.plan.id, { ...row, isDue: true });
        if ((row.isDue || hasMoved) && dice.chance(this.frozenUntil > time.now ? 0.1 : 0.8))
          time.spawn(this.turn(row.plan.id), this);
      }
    }
  }

  isAtRest(): boolean {
    return [...this.rows.values()].every(({ plan }) => this.view(plan).final);
  }

  close(): void {
    const { judge } = this.world;
    for (const { plan, items } of this.rows.values()) {
      const { status, final, next } = this.view(plan);
      if (!final) judge.fail(`a stuck plan: ${JSON.stringify(plan)}`);
      if (status === 'succeeded' && !items.every((item) => judge.isDone(item))) judge.fail(`a false plan: ${plan.id}`);
      const left = items.flatMap((item) => judge.standing.leftBy([...plan.undo.lineage, plan.id], item));
      if (status === 'undone' && left.length > 0) judge.fail(`a plan is falsely undone: ${plan.id}`, left[0]);
      if (status === 'stopped' && plan.undo.onStop) {
        if (next.do !== 'escalate') judge.fail(`a plan is half undone, and does not say so: ${plan.id}`);
        judge.note('plan half undone');
      }
      judge.note(`plan ${status}${plan.follows ? ' in place of another' : ''}`);
    }
  }

  private *turn(id: string): Task {
    const { ledger, time, restores } = this.world;
    const restoresKnown = restores.count;
    const work = yield* ledger.call(() => {
      const { plan } = this.rows.get(id) ?? {};
      return plan && { plan, admitted: ledger.requestKeys.get(requestKeyOf(plan, reachedOf(plan))) ?? null };
    });
    if (work === outage || !work) return;
    const records = yield* ledger.call(
      () => new Map(receiptsWanted(work, this.world.catalog).map((one) => [one, ledger.records.get(one)])),
    );
    if (records === outage || restoresKnown !== restores.count) return;

    const moment = { catalog: this.world.catalog, salt, now: time.now, records };
    let turn = nextTurn(work, moment);
    if (turn.do === 'submit') {
      const admission = yield* admitted(this.world, turn.submission);
      if (!admission) return;
      turn = afterAdmission(work.plan, admission, moment);
    }
    if (turn.do === 'write') yield* ledger.call(() => restoresKnown === restores.count && this.write(turn.change));
  }

  private write(change): void {
    const { before, after, awaits, isDue } = change;
    const row = this.rows.get(before.id);
    if (row.plan.version !== before.version) return;
    const closed = keyClosedBy(change);
    if (closed && !this.world.ledger.bind(closed, null)) return;
    this.rows.set(before.id, { ...row, plan: after, awaits, isDue });
  }

  private history(key: string, retryOf: string | null) {
    const plans = [...this.rows.values()].map(({ plan }) => plan).filter((plan) => plan.key === key);
    const named = plans.find(({ id }) => id === retryOf) ?? null;
    return {
      newest: plans.at(-1) ?? null,
      named,
      hasSuperseded: named !== null && supersededSteps(named, this.world.ledger.records).length > 0,
      follower: plans.find(({ follows }) => follows === named?.id) ?? null,
    };
  }

  private viewer() {
    const { catalog, time } = this.world;
    return { catalog, principal: catalog.principals.get('bot'), now: time.now };
  }

  private view(plan) {
    return toPlan(plan, this.world.ledger.records, this.viewer());
  }
}
