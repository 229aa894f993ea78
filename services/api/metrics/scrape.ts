import { AggregatorRegistry } from 'prom-client';
import { Status } from '../../contract/receipt.ts';
import { isUnderWay } from '../../kernel/status.ts';
import { isOutage } from '../../ledger/db/outage.ts';
import { readBacklog } from '../../ledger/queries/backlog.ts';
import type { Vitals } from '../context.ts';
import { by, type Counts, counter, type Family, family, gauge, type Labels, type Sample } from './family.ts';
import { ActionMetrics, bucketSeconds, type Durations } from './metrics.ts';

/** A series that starts at 0 lets `increase()` see its first event. */
const zeros = (labels: readonly string[]): Counts => Object.fromEntries(labels.map((label) => [label, 0]));
const noOutcomes = zeros(Status.options.filter((status) => !isUnderWay(status)));
const noDuplicates = zeros(['replayed', 'conflict']);
const noSends = zeros(['succeeded', 'pending', 'failed', 'retry', 'uncertain']);

function histogram(name: string, help: string, { counts, sum }: Durations, labels: Labels): Family {
  let total = 0;
  const values: Sample[] = counts.map((count, at) => {
    total += count;
    return {
      metricName: `intentd_${name}_bucket`,
      value: total,
      labels: { le: bucketSeconds[at] ?? '+Inf', ...labels },
    };
  });
  values.push({ metricName: `intentd_${name}_sum`, value: sum, labels });
  values.push({ metricName: `intentd_${name}_count`, value: total, labels });
  return family('histogram')(name, help, total > 0 ? values : []);
}

function ofAction(action: string, metrics: ActionMetrics): Family[] {
  const labels = { action };
  const outcomes = by('outcome', { ...noOutcomes, ...metrics.outcomes }, labels);
  const duplicates = by('kind', { ...noDuplicates, ...metrics.duplicates }, labels);
  const sends = by('outcome', { ...noSends, ...metrics.sends }, labels);
  return [
    counter('admitted_total', 'New intents that were accepted.', [{ value: metrics.admitted, labels }]),
    counter('intents_total', 'Intents that became final, held or unknown.', outcomes),
    counter('duplicates_total', 'Requests that were stopped from taking effect again.', duplicates),
    counter('refusals_total', 'Other refusals by admission.', by('code', metrics.refusals, labels)),
    counter('sends_total', 'Attempts to have a provider take effect.', sends),
    counter('overturned_total', 'Final receipts that a late success changed.', [{ value: metrics.overturned, labels }]),
    histogram('intent_duration_seconds', 'From admission to a final status.', metrics.intentSeconds, labels),
    histogram('send_duration_seconds', "From a send's claim to its outcome.", metrics.sendSeconds, labels),
  ];
}

function ofProcess({ status, reporters, queueIsReachable }: Vitals): Family[] {
  const { version, storage, load_error } = status();
  const cpu = process.cpuUsage();
  return [
    gauge('build_info', 'Always 1.', [{ value: 1, labels: { version, storage } }], 'max'),
    gauge('workspace_load_error', '1 while the last edit of the workspace stands refused.', load_error ? 1 : 0, 'max'),
    gauge('queue_up', '1 while this process reaches the queue.', Number(queueIsReachable()), 'min'),
    ...reporters.flatMap((each) => each.processMetrics?.() ?? []),
    counter('process_cpu_seconds_total', 'User and system time.', (cpu.user + cpu.system) / 1e6),
    gauge('process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()),
  ];
}

async function ofLedger({ reader, reporters }: Vitals, tenant: string | null): Promise<Family[]> {
  const up = (value: number) => gauge('ledger_up', '1 if this scrape could read the ledger.', value);
  try {
    const { overdue_seconds, ...statuses } = await readBacklog(reader, tenant);
    const families = [
      up(1),
      gauge('backlog', 'Intents in the ledger that are not final.', by('status', statuses)),
      gauge('backlog_overdue_seconds', 'How long the intent that has been due longest has waited.', overdue_seconds),
    ];
    for (const each of reporters) families.push(...((await each.ledgerMetrics?.(reader, tenant)) ?? []));
    return families;
  } catch (error) {
    // The other metrics are still served when the ledger is down, which is when they matter most.
    if (!isOutage(error)) throw error;
    return [up(0)];
  }
}

/** What this process has counted, for all tenants or for one. */
export function ownFamilies(vitals: Vitals, tenant: string | null): Family[] {
  const families = tenant === null ? ofProcess(vitals) : [];
  for (const [owner, actions] of vitals.metrics.tenants) {
    if (tenant !== null && owner !== tenant) continue;
    for (const [action, metrics] of actions) families.push(...ofAction(action, metrics));
  }
  return families;
}

/** The metrics summed over all tenants, or only one tenant's, without any figure that includes other tenants. */
export async function scrape(vitals: Vitals, tenant: string | null): Promise<{ text: string; contentType: string }> {
  const idle = new ActionMetrics();
  const registry = AggregatorRegistry.aggregate([
    await ofLedger(vitals, tenant),
    ...[...vitals.catalog().actions.keys()].map((action) => ofAction(action, idle)),
    (await vitals.familiesOfWorkers?.(tenant)) ?? ownFamilies(vitals, tenant),
  ]);
  return { text: await registry.metrics(), contentType: registry.contentType };
}
