import type { RenderedRequest } from '../../contract/provider.ts';
import { type Action, type Catalog, runsInCaller, type Scope } from '../catalog.ts';
import { assertSound } from '../invariants.ts';
import { advance, end, expire } from '../lifecycle.ts';
import { describeOvertaker } from '../overtaking.ts';
import { carriedOver } from '../policy/approvals.ts';
import { applyRules, reviewBy, scopeOf, submitterOf } from '../policy/rules.ts';
import { type Change, decisionOf, expiryOf, type IntentRecord } from '../record.ts';
import { maySendAgain, mustAsk } from '../restore/clearance.ts';
import { cleared, doubtfulGap, leftToPerson } from '../restore/gap.ts';
import { isFinal, isUnsent } from '../status.ts';
import { undoNeed } from '../supersession/undo.ts';
import { remedyFor } from './recovery.ts';
import { abandonSend, type Moment, stayInDoubt } from './settle.ts';

/** Every process takes up an edit within 3 s, so for this long the API's workspace may be the newer one. */
const reloadGraceMs = 5000;
/** A pause is rechecked this often even if nothing announces its end. */
const parkedMsMax = 3_600_000;

/** An intent as an executor loads it. */
export interface Work {
  record: IntentRecord;
  /** A pause that covers it. */
  pausedBy: string | null;
}

export type Step =
  | { do: 'nothing' }
  | { do: 'write'; change: Change }
  | { do: 'lookup'; action: Action; scope: Scope }
  /** With `preflight`, it is free of doubt: `lookup.first` and `require` come before it. */
  | { do: 'send'; action: Action; scope: Scope; request: RenderedRequest; preflight: boolean };

const write = (change: Change): Step => ({ do: 'write', change });

/** The next thing to do for an intent. It is safe to ask at any time, and any number of times. */
export function nextStep(work: Work, moment: Moment): Step {
  const step = stepFor(work, moment, isDue(work.record, moment.now));
  if (step.do !== 'send' || !runsInCaller(step.action)) return step;
  const { record } = work;
  if (!isUnsent(record.state.status)) return write(stayInDoubt(record, moment, {}, []));
  const progress = { ...record.state.progress, awaitsCaller: true };
  return write(advance(record, moment.now, { dueAt: expiryOf(record), progress }));
}

/** The next thing to do when a caller asks to run the intent. `send` means that it may. */
export function nextStepForCaller(work: Work, moment: Moment): Step {
  const { state, followedBy } = work.record;
  if (isDue(work.record, moment.now)) return stepFor(work, moment, true);
  const isWaiting = state.status === 'unknown' ? !followedBy : state.status === 'queued' && state.progress.awaitsCaller;
  const step = stepFor(work, moment, Boolean(isWaiting));
  // Only an executor sets when to look again. Otherwise each poll would write.
  return step.do === 'write' && step.change.after.state.status === state.status ? { do: 'nothing' } : step;
}

function stepFor({ record, pausedBy }: Work, moment: Moment, isItsTurn: boolean): Step {
  const { intent, state, overtakenBy } = assertSound(record);
  const { catalog, now } = moment;
  if (isFinal(state.status)) return { do: 'nothing' };
  if (overtakenBy && isUnsent(state.status)) {
    const message = `The earlier try ${overtakenBy.id} ${describeOvertaker(overtakenBy, intent)}, so this one was not sent.`;
    const event = { data: { by: overtakenBy.id } };
    return write(end(record, now, 'canceled', { code: 'overtaken', message }, { event }));
  }
  if (!isItsTurn) return { do: 'nothing' };
  if (state.progress.open) return write(abandonSend(record, moment));

  const action = catalog.actions.get(intent.action);
  const scope = scopeOf(record, submitterOf(record, catalog), now);
  const gap = doubtfulGap(record);
  // Until the operator has recovered, a copy of the feed may yet tell what became of it.
  const isNewRecord = action?.observes && gap && intent.createdAt > gap.noticedAt;
  if (gap?.pause && !isNewRecord) return write(park(record, gap.pause, now, now + parkedMsMax));
  // A request under `key: none` is never a retry, so a new one has nothing to do with the gap.
  if (gap && action?.key === 'none' && intent.createdAt > gap.noticedAt) {
    return write(advance(record, now, { progress: cleared(record, state.progress) }));
  }
  const asksFirst = gap && action && mustAsk(record, gap, action);
  const needsPerson = gap && action && !maySendAgain(gap, action, now);

  if (!isUnsent(state.status)) {
    const remedy = remedyFor(state, action, now);
    if (!action || remedy === 'none') return write(stayInDoubt(record, moment, {}, []));
    if (remedy === 'lookup' || asksFirst) return { do: 'lookup', action, scope };
    if (overtakenBy || needsPerson) return write(stopResending(record, moment));
    if (pausedBy) return write(park(record, pausedBy, now, now + parkedMsMax));
    return { do: 'send', action, scope, request: state.request as RenderedRequest, preflight: false };
  }

  const hasExpired = now >= expiryOf(record);
  if (asksFirst && (hasExpired || state.status === 'queued')) return { do: 'lookup', action, scope };
  if (hasExpired) return write(expire(record, now));
  if (state.status === 'held') return { do: 'nothing' };
  if (needsPerson) {
    const patch = leftToPerson(record, gap, 'It has not been sent since the restore.');
    return write(advance(record, now, patch, [{ type: 'unknown', data: { after_restore: true } }]));
  }

  const objection = recheck(record, action, scope, catalog);
  if (objection) {
    const graceEnd = intent.createdAt + reloadGraceMs;
    const mayLag = catalog.hash !== intent.decision.policy && now < graceEnd;
    return write(mayLag ? advance(record, now, { dueAt: graceEnd }) : objection);
  }
  const notBefore = intent.notBefore ?? now;
  if (now < notBefore) return write(advance(record, now, { dueAt: Math.min(notBefore, expiryOf(record)) }));
  if (pausedBy && !action?.observes)
    return write(park(record, pausedBy, now, Math.min(now + parkedMsMax, expiryOf(record))));
  return freshSend(record, action as Action, scope);
}

/** Clocks differ by a little, so a due time that asked for no wait has always come. */
export const isDue = ({ state }: IntentRecord, now: number): boolean =>
  state.dueAt !== null && (state.dueAt <= now || state.dueAt <= state.updatedAt);

/** The executor trusts only its own workspace: it checks the submitter, the schema and the rules again. */
function recheck(record: IntentRecord, action: Action | undefined, scope: Scope, catalog: Catalog): Change | null {
  const { intent } = record;
  const decision = decisionOf(record);
  const policy = catalog.hash;
  const deny = (code: string, message: string, rules: string[] = []) =>
    end(
      record,
      scope.now,
      'denied',
      { code, message },
      { patch: { decision: { ...decision, effect: 'deny', rules, policy } }, event: { data: { rules, policy } } },
    );

  if (!action) return deny('unknown_action', `${intent.action} is no longer in the workspace.`);
  const submitter = catalog.principals.get(intent.agent);
  if (submitter?.role !== 'agent' || submitter.tenant !== intent.tenant) {
    return deny('policy_denied', `${intent.agent} is no longer an agent of this tenant.`);
  }
  if (intent.user === null && action.execution.connector.brokered) {
    return deny('invalid_params', `${action.name} now runs under its user's credential, and this is for no user.`);
  }
  const [misfit] = action.prepare(scope.params).errors;
  if (misfit) return deny('invalid_params', `The params no longer fit the schema. ${misfit.pointer}: ${misfit.detail}`);
  const unmet = action.needs.find(({ name }) => !record.needs[name]);
  if (unmet) return deny('prerequisite_missing', `It now needs a ${unmet.action}, and was admitted without one.`);

  if (record.lostNeed === undoNeed)
    return deny('cannot_undo', 'What it was to undo has since been undone or replaced.');
  if (record.lostNeed)
    return deny('prerequisite_missing', `The "${record.lostNeed}" that it needs has since been undone or replaced.`);

  const ruled = applyRules(action, scope);
  if (!ruled.allowed) return deny('policy_denied', ruled.reason, ruled.rules);

  const approved = decision.reviews ?? [];
  const earlier = (id: string) => approved.find(({ rule }) => rule === id);
  // Limits are not counted again, but one that held this intent may since ask for more people.
  const ofLimits = action.limits.flatMap((limit) => {
    const reason = limit.approvals > 1 && earlier(limit.id)?.reason;
    return reason ? reviewBy({ ...limit, reason }) : [];
  });
  const fresh = [...ruled.reviews, ...ofLimits]
    .map((wanted) => carriedOver(wanted, earlier(wanted.rule), catalog))
    .filter((review) => !review.approved_by);
  if (fresh.length === 0) return null;
  const reviews = [...approved.filter((given) => !fresh.some(({ rule }) => rule === given.rule)), ...fresh];
  const rules = [...new Set([...decision.rules, ...ruled.rules])];
  return advance(
    record,
    scope.now,
    { status: 'held', dueAt: expiryOf(record), decision: { ...decision, effect: 'review', rules, policy, reviews } },
    [{ type: 'held', data: { rules: fresh.map(({ rule }) => rule), policy } }],
  );
}

function freshSend(record: IntentRecord, action: Action, scope: Scope): Step {
  const { progress, request } = record.state;
  // The provider may know the key from the send that an operator gave up on, and would refuse other bytes under it.
  if (request && progress.resend?.target === action.execution.connector.target) {
    return { do: 'send', action, scope, request, preflight: true };
  }
  const rendered = action.execution.render(scope);
  if (rendered.ok) return { do: 'send', action, scope, request: rendered.value, preflight: true };
  const error = { code: 'request_invalid', message: `The request could not be made: ${rendered.error}` };
  return write(end(record, scope.now, 'denied', error));
}

/** If none of its sends has taken effect yet, the next one would be the key's second effect. */
function stopResending(record: IntentRecord, moment: Moment): Change {
  const { progress } = record.state;
  const doubt = progress.doubt && { ...progress.doubt, keySpent: true };
  return stayInDoubt(record, moment, { progress: { ...progress, doubt } }, []);
}

function park(record: IntentRecord, pause: string, now: number, dueAt: number): Change {
  const events = record.state.parkedBy === pause ? [] : [{ type: 'paused' as const, data: { pause } }];
  return advance(record, now, { parkedBy: pause, dueAt }, events);
}
