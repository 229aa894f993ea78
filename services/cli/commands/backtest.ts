import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Past } from '../../authoring/backtest/past.ts';
import type { Answer } from '../../authoring/backtest/replay.ts';
import type { Backtest } from '../../authoring/backtest/run.ts';
import type { Client } from '../../client/index.ts';
import { counted } from '../../kernel/text/counted.ts';
import { listedDefault, listedMax, listing } from '../listing.ts';
import { errorsOnly, print, printJson, table } from '../output.ts';
import { withClient } from '../remote/connect.ts';
import { parseTime, wholeNumber } from '../remote/filter.ts';
import { pastThroughApi } from '../remote/past.ts';

interface Options {
  dir: string;
  since?: string;
  limit: number;
  json?: boolean;
}

const advice = `To read the intents through the running service, set INTENTD_TOKEN to an operator's or a viewer's token
(under "intentd dev", a file in .intentd/tokens/), and INTENTD_URL unless it is the default.
If the service is stopped, set INTENTD_DATA to its .intentd folder.`;

function shown({ effect, code, rules, approvals }: Answer): string {
  const people = new Map(Object.entries(approvals ?? {}));
  const why =
    rules.map((rule) => (people.has(rule) ? `${rule} by ${people.get(rule)} people` : rule)).join(', ') || code;
  return why ? `${effect} (${why})` : effect;
}

function describe(report: Backtest, origin: string): string {
  const { tested, not_testable, changes, summary, new_keys, merges, splits, tenant } = report;
  const kinds = summary.map(({ count, action, was, would }) => [count, action, shown(was), shown(would)]);
  const closing = [
    `${changes.count} of ${counted(tested, 'decision')} would change.`,
    not_testable > 0 && `Not testable, being erased: ${not_testable}.`,
    new_keys > 0 && `${counted(new_keys, 'intent')} would get a new key: see "intentd rekey --dry-run".`,
  ];
  return [
    `Workspace ${report.policy.slice(0, 12)}, against the intents ${tenant ? `of the tenant ${tenant} ` : ''}in ${origin}.`,
    kinds.length > 0 && table(['count', 'action', 'was', 'would be'], kinds),
    listing('Decisions that would change', changes, ({ id, created_at, agent, action, was, would }) =>
      [id, created_at, agent, action, `${shown(was)} → ${shown(would)}`].join('  '),
    ),
    listing('Keys that would merge', merges, (ids) => ids.join(' ')),
    listing('Keys that would split', splits, (ids) => ids.join(' ')),
    closing.filter(Boolean).join(' '),
  ]
    .filter(Boolean)
    .join('\n\n');
}

async function run({ dir, since, limit, json }: Options): Promise<void> {
  const [{ loadOrFail }, { withExistingLedger }, { readSettings }, { pastInLedger }, { backtest }] = await Promise.all([
    import('../../server/live-workspace.ts'),
    import('../../server/existing-ledger.ts'),
    import('../../server/settings.ts'),
    import('../../authoring/backtest/past.ts'),
    import('../../authoring/backtest/run.ts'),
  ]);
  const catalog = await loadOrFail(dir, { env: {}, secrets: 'none' });
  async function report(past: Past, origin: string): Promise<void> {
    const found = await backtest(catalog, past, since ? Date.parse(since) : 0, limit);
    if (json) printJson(found);
    else print(describe(found, origin));
  }

  const settings = readSettings(process.env, dir);
  // The service comes before an embedded ledger: in a copy of the workspace, that would be a stale copy too.
  if (settings.databaseUrl === undefined && process.env.INTENTD_TOKEN) {
    return withClient(async (client) => report(await pastThroughApi(client), 'the running service'));
  }
  const { HostClient } = await import('../../wrap/service/host-client.ts');
  const wraps = settings.databaseUrl === undefined && (await HostClient.ifRunning(resolve(dir)));
  if (wraps) {
    const read = async (client: Client) => report(await pastThroughApi(client), "the wraps' service");
    return withClient(read, await wraps.operator()).finally(() => wraps.close());
  }
  const origin = settings.databaseUrl === undefined ? settings.dataDir : 'the database at DATABASE_URL';
  await withExistingLedger(settings, advice, errorsOnly, (ledger) => report(pastInLedger(ledger, catalog), origin));
}

export function registerBacktest(program: Command): void {
  program
    .command('backtest')
    .description('decide the recorded intents again under an edited workspace, and list what would change')
    .option('--since <time>', 'only decisions made since: an age such as 7d, or a time', parseTime)
    .option('--limit <count>', 'how many of each finding to list', wholeNumber(1, listedMax), listedDefault)
    .option('--json', 'print JSON')
    .action(run);
}
