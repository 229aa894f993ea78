import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import type { Catalog } from '../../services/kernel/catalog.ts';
import { formatLoadError, loadWorkspace } from '../../services/workspace/load.ts';

export type WorkspaceFiles = Record<string, string | object>;

const made: string[] = [];
process.once('exit', () => {
  for (const dir of made) rmSync(dir, { recursive: true, force: true });
});

/** Writes the files into `dir`, by default a new temporary folder. Objects are written as YAML. */
export function writeWorkspace(files: WorkspaceFiles, dir?: string): string {
  const root = dir ?? mkdtempSync(join(tmpdir(), 'intentd-'));
  if (!dir) made.push(root);
  for (const [file, content] of Object.entries(files)) {
    const path = join(root, file);
    const asIs = typeof content === 'string' || content instanceof Uint8Array;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, asIs ? content : stringify(content, { aliasDuplicateObjects: false, lineWidth: 0 }));
  }
  return root;
}

/** Loads with every secret, and throws on a load error. A principal with no token gets `<id>-token`. */
export async function catalogOf(files: WorkspaceFiles, env: Record<string, string | undefined> = {}): Promise<Catalog> {
  const loaded = await loadWorkspace(writeWorkspace(files), { env, secrets: 'all', tokenFor: (id) => `${id}-token` });
  if (!loaded.ok) throw new Error(loaded.errors.map(formatLoadError).join('\n'));
  return loaded.catalog;
}
