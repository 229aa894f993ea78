import type { JsonObject } from '../../../contract/json.ts';
import { type Problem, problem } from '../../../contract/problem.ts';
import { type Admission, type AdmissionFacts, admit } from '../../../kernel/admission/admit.ts';
import { emptyHistory, type History } from '../../../kernel/admission/history.ts';
import type { NeededKey, Submission } from '../../../kernel/admission/submission.ts';
import type { Catalog, Principal } from '../../../kernel/catalog.ts';
import { canonical } from '../../../kernel/json/digest.ts';
import { type Usage, unused } from '../../../kernel/policy/limits.ts';
import type { IntentRecord } from '../../../kernel/record.ts';
import { hasSucceeded, isFinal, stands } from '../../../kernel/status.ts';
import { hasUnknownKey, hedged } from './hedge.ts';
import { type Path, PathSet } from './path-set.ts';
import type { Records } from './plan.ts';

export interface CheckFacts {
  principal: Principal;
  catalog: Catalog;
  ledgerId: string;
  salt: string;
  now: number;
  /** The plan's inherited receipts. */
  records: Records;
  /** A key or a bucket that is not here has not been loaded. One with nothing on record is here, and empty. */
  histories: Pick<ReadonlyMap<string, History>, 'get'>;
  usages: Pick<ReadonlyMap<string, Usage>, 'get'>;
}

/** A step as it will be if the plan gets past it. Paths start with `params` or `result`. */
export interface Foreseen {
  step: string;
  action: string;
  /** Null: not even its key is known. */
  record: IntentRecord | null;
  unknown: readonly Path[];
}

const unforeseen = (step: string, action: string): Foreseen => ({ step, action, record: null, unknown: [[]] });

const rehearsedId = (step: string) => `step "${step}"`;

/** Puts steps to the real admission, each as if those before it had succeeded. Nothing is recorded. */
export class Rehearsal {
  readonly steps: Foreseen[] = [];
  /** The submissions whose histories were wanted and not loaded, and every bucket that was asked about. */
  readonly unloaded: Submission[] = [];
  readonly buckets = new Set<string>();
  private readonly grown = new Map<string, History>();
  private readonly taken = new Map<string, bigint>();
  private readonly keyless = new Set<string>();

  constructor(private readonly facts: CheckFacts) {}

  skip(step: string, action: string): void {
    this.steps.push(unforeseen(step, action));
    this.keyless.add(action);
  }

  /** Takes an intent as a step that has succeeded. */
  pass(step: string, record: IntentRecord, unknownParams: readonly Path[] = []): void {
    const { id, key, action } = record.intent;
    const twin = this.foreseen(id);
    const unknown = twin?.unknown ?? [...unknownParams, ...(hasSucceeded(record) ? [] : [['result']])];
    const succeeded: IntentRecord = { ...record, state: { ...record.state, status: 'succeeded' } };
    const { intents, denials } = this.history(key);
    this.grown.set(key, { intents: [succeeded, ...intents.filter(({ intent }) => intent.id !== id)], denials });
    this.steps.push({ step, action, record: succeeded, unknown });
  }

  /** The problem that the step is certain to meet. Without one, it has been added to `steps`. */
  submit(step: string, submission: Submission, unknown: readonly Path[]): Problem | null {
    const { action, key } = submission;
    const keys = [key, ...submission.needs.flatMap((need) => need.key ?? [])];
    if (keys.some((wanted) => !this.facts.histories.get(wanted))) this.unloaded.push(submission);
    // What an earlier step supersedes is known only once it has run.
    const mayBeSuperseded =
      action.linkSignature !== null && this.steps.some((earlier) => this.isLinked(earlier.action));
    const isKeyed = !hasUnknownKey(action, unknown) && this.facts.histories.get(key) !== undefined && !mayBeSuperseded;

    const gaps = submission.needs.map((need) => this.gapsIn(need, submission, unknown));
    const needs = submission.needs.filter((_, at) => !gaps[at]?.some((path) => path.length === 0));
    const unknownNeeds = submission.needs.flatMap(
      ({ name }, at) => gaps[at]?.map((path) => ['needs', name, ...path]) ?? [],
    );
    const hedge = { ...submission, needs, requestKey: null, action: hedged(action, [...unknown, ...unknownNeeds]) };
    const admission = admit(hedge, this.admissionFacts(step, isKeyed, mayBeSuperseded ? key : null));

    const mayEndInTime = admission.is === 'refused' && admission.problem.code === 'intent_in_progress';
    if (admission.is === 'refused' && !mayEndInTime) return this.certain(step, admission, unknown);
    if (admission.is === 'new' && admission.problem) {
      const { receipt: _neverRecorded, ...denial } = admission.problem;
      return denial;
    }
    if (!isKeyed || admission.is === 'refused') {
      this.skip(step, action.name);
      return null;
    }
    if (admission.is === 'new') {
      for (const { bucket, amount } of admission.asks) this.taken.set(bucket, (this.taken.get(bucket) ?? 0n) + amount);
    }
    this.pass(step, admission.record, admission.is === 'new' ? unknown : []);
    return null;
  }

  private isLinked(action: string): boolean {
    return Boolean(this.facts.catalog.actions.get(action)?.linkSignature);
  }

  private history(key: string): History {
    return this.grown.get(key) ?? this.facts.histories.get(key) ?? emptyHistory;
  }

  private foreseen(id: string): Foreseen | undefined {
    return this.steps.find(({ record }) => record?.intent.id === id);
  }

  /** A step whose key is unknown may be a replay, which costs a limit nothing: it is judged as if it stood alone. */
  private admissionFacts(step: string, isKeyed: boolean, takenAsNew: string | null): AdmissionFacts {
    const { ledgerId, salt, now, usages } = this.facts;
    const usage = (bucket: string): Usage => {
      this.buckets.add(bucket);
      const { used, moreAt } = usages.get(bucket) ?? unused;
      return isKeyed ? { used: used + (this.taken.get(bucket) ?? 0n), moreAt } : unused;
    };
    const history = (key: string) => (key === takenAsNew ? emptyHistory : this.history(key));
    return {
      ledgerId,
      salt,
      now,
      newId: () => rehearsedId(step),
      generation: () => 0,
      history,
      binding: () => undefined,
      usage,
    };
  }

  /** What is unknown of a needed intent. The empty path: it is not known which one it will be, or whether there is one. */
  private gapsIn(need: NeededKey, submission: Submission, unknown: readonly Path[]): readonly Path[] {
    if (dependsOn(unknown, need, submission, this.facts.now)) return [[]];
    if (need.key === null) return [];
    const intents = this.history(need.key).intents.filter(
      ({ intent }) => intent.action === need.action && intent.userDigest === submission.userDigest,
    );
    const met = intents.find(stands);
    if (met) return this.foreseen(met.intent.id)?.unknown ?? [];
    const mayEndInTime = this.steps.length > 0 && intents.some(({ state }) => !isFinal(state.status));
    return mayEndInTime || this.keyless.has(need.action) || !this.facts.histories.get(need.key) ? [[]] : [];
  }

  private certain(
    step: string,
    refused: Extract<Admission, { is: 'refused' }>,
    unknown: readonly Path[],
  ): Problem | null {
    if (!refused.conflict || refused.problem.code !== 'intent_conflict') return refused.problem;
    const { record } = refused.conflict;
    const earlier = this.foreseen(record.intent.id);
    const open = [...unknown, ...(earlier?.unknown ?? []).filter(([part]) => part === 'params')];
    const paths = new PathSet(open);
    const diff = refused.problem.diff?.filter(({ pointer }) => !paths.touchesPointer(pointer)) ?? [];
    if (open.length > 0 && diff.length === 0) {
      this.pass(step, record);
      return null;
    }
    if (!earlier) return { ...refused.problem, diff };
    return problem('intent_conflict', `It has the key of step "${earlier.step}", with other values.`, { diff });
  }
}

/** Whether a need names another intent, or none, when the unknown values are left out. */
function dependsOn(unknown: readonly Path[], need: NeededKey, submission: Submission, now: number): boolean {
  if (unknown.length === 0) return false;
  const { action, agent, user, flow, params } = submission;
  const keyWith = (given: JsonObject) => {
    const scope = { params: given, action: action.name, agent, user, flow, now, needs: {} };
    const values = action.needs.find(({ name }) => name === need.name)?.key(scope);
    return values?.ok ? canonical(values.value) : null;
  };
  const known = keyWith((new PathSet(unknown).omitFrom({ params }).params ?? {}) as JsonObject);
  return known === null || known !== keyWith(params);
}
