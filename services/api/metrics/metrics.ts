import type { Admission } from '../../kernel/admission/admit.ts';
import type { Submission } from '../../kernel/admission/submission.ts';
import type { Change, IntentRecord } from '../../kernel/record.ts';
import { isFinal, isUnderWay } from '../../kernel/status.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Counts } from './family.ts';

/** The histogram's bounds span from a local call to a review that takes hours. */
export const bucketSeconds = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 600, 3600];

export class Durations {
  /** Not cumulative. The last is for what exceeds every bound. */
  readonly counts = new Array<number>(bucketSeconds.length + 1).fill(0);
  sum = 0;

  add(ms: number): void {
    const seconds = Math.max(0, ms) / 1000;
    let at = 0;
    while (seconds > (bucketSeconds[at] ?? Number.POSITIVE_INFINITY)) at++;
    this.counts[at] = (this.counts[at] as number) + 1;
    this.sum += seconds;
  }
}

/** What one tenant's intents of one action have done. */
export class ActionMetrics {
  admitted = 0;
  overturned = 0;
  readonly outcomes: Counts = {};
  readonly duplicates: Counts = {};
  readonly refusals: Counts = {};
  readonly sends: Counts = {};
  readonly intentSeconds = new Durations();
  readonly sendSeconds = new Durations();
}

function count(counts: Counts, label: string): void {
  counts[label] = (counts[label] ?? 0) + 1;
}

/**
 * What this process has committed since it started. This is on the path of every intent, so it keeps plain numbers,
 * and labels are made only for a scrape. Tenants and actions are the workspace's, never a caller's words.
 */
export class Metrics {
  readonly tenants = new Map<string, Map<string, ActionMetrics>>();

  constructor({ news }: Pick<Ledger, 'news'>) {
    news.on('admission', (admission, submission) => this.admission(admission, submission));
    news.on('change', (change) => this.change(change));
  }

  private of(tenant: string, action: string): ActionMetrics {
    const actions = this.tenants.get(tenant) ?? this.tenants.set(tenant, new Map()).get(tenant);
    return (actions?.get(action) ?? actions?.set(action, new ActionMetrics()).get(action)) as ActionMetrics;
  }

  private admission(admission: Admission, { agent, action }: Submission): void {
    const metrics = this.of(agent.tenant, action.name);
    if (admission.is === 'replayed') count(metrics.duplicates, 'replayed');
    else if (admission.problem?.code === 'intent_conflict') count(metrics.duplicates, 'conflict');
    else if (admission.problem) count(metrics.refusals, admission.problem.code);
    if (admission.is !== 'new') return;

    const { status } = admission.record.state;
    if (!admission.problem) metrics.admitted++;
    if (status !== 'queued') count(metrics.outcomes, status);
  }

  private change({ before, after, events, at }: Change): void {
    const moved = before.state.status !== after.state.status;
    if (events.length === 0 && !moved) return;
    const metrics = this.of(after.intent.tenant, after.intent.action);
    for (const { type, data } of events) {
      if (type === 'overturned') metrics.overturned++;
      if (type !== 'attempt_finished' || data?.kind !== 'send') continue;
      count(metrics.sends, data.outcome as string);
      metrics.sendSeconds.add(at - (data.startedAt as number));
    }
    if (moved) this.rest(metrics, before, after);
  }

  private rest(metrics: ActionMetrics, before: IntentRecord, { intent, state }: IntentRecord): void {
    if (isUnderWay(state.status)) return;
    count(metrics.outcomes, state.status);
    if (isFinal(state.status) && !isFinal(before.state.status)) {
      metrics.intentSeconds.add(state.updatedAt - intent.createdAt);
    }
  }
}
