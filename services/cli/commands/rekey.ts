import { type Command, InvalidArgumentError } from 'commander';
import { Fault } from '../../contract/fault.ts';
import type { Rekey } from '../../features/rekey/ledger/run.ts';
import { counted } from '../../kernel/text/counted.ts';
import { listedDefault, listedMax, listing } from '../listing.ts';
import { errorsOnly, print, printJson, table, warn } from '../output.ts';
import { notBlank, wholeNumber } from '../remote/filter.ts';

const progressEveryMs = 1000;

interface Options {
  dir: string;
  rename?: [string, string][];
  retire?: string[];
  dryRun?: boolean;
  acceptRisk?: boolean;
  limit: number;
  json?: boolean;
}

function addRename(text: string, earlier: [string, string][] = []): [string, string][] {
  const [, old, name] = /^([^=\s]+)=([^=\s]+)$/.exec(text) ?? [];
  if (!old || !name) throw new InvalidArgumentError('Give the old name and the new, as in pay.card=payments.charge.');
  return [...earlier, [old, name]];
}

/** Prints the first and last step of a phase, and one step a second between them. */
function progressPrinter(): (phase: string, done: number, total: number) => void {
  let last = { phase: '', at: 0 };
  return (phase, done, total) => {
    if (phase === last.phase && done < total && performance.now() - last.at < progressEveryMs) return;
    last = { phase, at: performance.now() };
    warn(`${phase} ${done} of ${total}`);
  };
}

const movesOf = ({ plan }: Rekey) =>
  plan.moves.map(({ from, action, to, name }) => ({
    from: { action, key_space: from.name },
    to: { action: name, key_space: to.keySpace },
  }));

function describe(result: Rekey): string {
  const { outcome, plan, survey } = result;
  const { intents, new_keys, merges, splits, at_risk } = survey;
  if (plan.moves.length + plan.retires.length === 0) {
    const stopped =
      outcome === 'done' ? 'A rekey had been stopped, and is now closed.' : 'A stopped rekey is to be closed.';
    return plan.isInterrupted ? stopped : 'The recorded keys fit this workspace. There is nothing to do.';
  }
  const changed = (was: string, now: string) => (was === now ? was : `${was} → ${now}`);
  const moves = movesOf(result).map(({ from, to }) => [
    changed(from.action, to.action),
    changed(from.key_space, to.key_space),
  ]);
  const howMany = `${new_keys} of ${counted(intents, 'intent')}`;
  return [
    moves.length > 0 && table(['action', 'key space'], moves),
    plan.retires.length > 0 && `Retired: ${plan.retires.join(', ')}`,
    listing('Keys that merge', merges, (ids) => ids.join(' ')),
    listing('Keys that split', splits, (ids) => ids.join(' ')),
    listing('Intents at risk', at_risk, ({ id, reason }) => `${id}  ${reason}`),
    outcome === 'done' ? `Done: ${howMany} got a new key.` : `Nothing was changed. ${howMany} would get a new key.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

async function run(options: Options): Promise<void> {
  const { dir, rename = [], retire: retires = [], dryRun = false, acceptRisk = false } = options;
  const olds = [...rename.map(([old]) => old), ...retires];
  const twice = olds.find((old, index) => olds.indexOf(old) !== index);
  if (twice) throw new Fault(`${twice} is given twice.`, 2);

  const [{ loadOrFail }, { stopFirst, withExistingLedger }, { readSettings }, { rekey }] = await Promise.all([
    import('../../server/live-workspace.ts'),
    import('../../server/existing-ledger.ts'),
    import('../../server/settings.ts'),
    import('../../features/rekey/ledger/run.ts'),
  ]);
  const catalog = await loadOrFail(dir, { env: {}, secrets: 'none' });
  const wanted = { renames: new Map(rename), retires, dryRun, acceptRisk, listedMax: options.limit };
  const result = await withExistingLedger(readSettings(process.env, dir), stopFirst, errorsOnly, (ledger) =>
    rekey(ledger, catalog, { ...wanted, onProgress: progressPrinter() }),
  );

  const { outcome, survey } = result;
  if (options.json) printJson({ outcome, policy: catalog.hash, moves: movesOf(result), retired: retires, ...survey });
  else print(describe(result));
  if (survey.at_risk.count > 0 && !acceptRisk) {
    throw new Fault(
      `For ${counted(survey.at_risk.count, 'remembered intent')}, a retry could take effect again or get a false answer. ` +
        'Undo the edit, or add --accept-risk if no agent will send these again.',
    );
  }
}

export function registerRekey(program: Command): void {
  program
    .command('rekey')
    .description('give recorded intents the keys of an edited workspace, so that it can be taken up')
    .option('--dry-run', 'say what would happen, and change nothing')
    .option('--rename <old=new>', 'an action has a new name; repeatable', addRename)
    .option(
      '--retire <old>',
      'an action is gone, and no new one replaces it; repeatable',
      (name, names: string[] = []) => [...names, notBlank(name)],
    )
    .option('--accept-risk', 'go on although a retry could make the listed intents happen again')
    .option('--limit <count>', 'how many of each finding to list', wholeNumber(1, listedMax), listedDefault)
    .option('--json', 'print JSON')
    .action(run);
}
