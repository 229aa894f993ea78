import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Command } from 'commander';
import { Fault } from '../../contract/fault.ts';
import { print } from '../output.ts';

async function types({ dir, out }: { dir: string; out?: string }): Promise<void> {
  const { formatLoadError, loadWorkspace } = await import('../../workspace/load.ts');
  const { paramTypes } = await import('../../authoring/param-types.ts');
  const loaded = await loadWorkspace(dir, { env: {}, secrets: 'none' });
  if (!loaded.ok) throw new Fault(loaded.errors.map(formatLoadError).join('\n'));
  const source = paramTypes([...loaded.catalog.actions.values()]);
  if (out === undefined) return print(source.trimEnd());
  try {
    await mkdir(dirname(out), { recursive: true });
    await writeFile(out, source);
  } catch (error) {
    throw new Fault(`Cannot write ${out}: ${(error as Error).message}`);
  }
}

export function registerTypes(program: Command): void {
  program
    .command('types')
    .description("print TypeScript types of the actions' params, for intentd/client")
    .option('--out <file>', 'write them to this file')
    .action(types);
}
