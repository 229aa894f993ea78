import type { Command } from 'commander';
import { Fault } from '../fault.ts';
import { print, printJson, table } from '../output.ts';

async function check({ dir, json }: { dir: string; json?: boolean }): Promise<void> {
  const { formatLoadError, loadWorkspace } = await import('../../workspace/load.ts');
  const loaded = await loadWorkspace(dir, { env: {}, secrets: 'none' });
  const [errors, warnings] = loaded.ok ? [[], loaded.warnings] : [loaded.errors, []];
  const actions = loaded.ok
    ? [...loaded.catalog.actions.values()].map(({ name, guarantee }) => ({ action: name, guarantee }))
    : [];
  if (json) printJson({ ok: loaded.ok, errors, warnings, actions });
  else for (const finding of [...errors, ...warnings]) print(formatLoadError(finding));
  if (!loaded.ok) throw new Fault('The workspace cannot be used.');
  if (!json) print(table(['action', 'guarantee'], actions.map(Object.values)));
}

export function registerCheck(program: Command): void {
  program
    .command('check')
    .description("load the workspace and print each action's guarantee")
    .option('--json', 'print JSON')
    .action(check);
}
