import { cp, readdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { ignoreDataFolder } from '../../authoring/gitignore.ts';
import { Fault } from '../../contract/fault.ts';
import { print, printJson } from '../output.ts';

const starter = fileURLToPath(new URL('../../authoring/starter', import.meta.url));

/** What the loader would read beside the new files. A project's infra/ may hold other things. */
const loaded = { infra: /^intentd\.(ya?ml|json)$/i, schemas: /^[^.]/, policies: /^[^.]/ };

const firstSteps = `  intentd check
  intentd dev

and, in another terminal:

  export INTENTD_TOKEN=$(cat .intentd/tokens/agent)
  intentd submit payments.charge order_id=ord_1 customer=cus_1 amount=4999`;

async function init({ dir, json }: { dir: string; json?: boolean }): Promise<void> {
  for (const [folder, pattern] of Object.entries(loaded)) {
    const found = (await readdir(join(dir, folder)).catch(() => [])).find((name) => pattern.test(name));
    if (found) throw new Fault(`${join(dir, folder, found)} exists, so nothing was written. Choose another --dir.`);
  }
  const written = (await readdir(starter, { recursive: true })).filter((path) => path.endsWith('.yaml'));
  try {
    await cp(starter, dir, { recursive: true, force: false });
    const { writeEditorSchemas } = await import('../../authoring/editor-schemas.ts');
    written.push(...(await writeEditorSchemas(dir)).map((path) => relative(dir, path)));
    await ignoreDataFolder(dir);
  } catch (error) {
    throw new Fault(`Cannot write the workspace: ${(error as Error).message}`);
  }
  if (json) return printJson({ written });
  print(
    `Wrote infra/, schemas/ and policies/ in ${dir === '.' ? 'this folder' : dir}. Next, in there:\n\n${firstSteps}`,
  );
}

export function registerInit(program: Command): void {
  program
    .command('init')
    .description('write a small workspace that works as it is')
    .option('--json', 'print JSON')
    .action(init);
}
