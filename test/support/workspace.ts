import { mkdirSync, mkdtempSync, readdirSync, rm, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import type { Catalog } from '../../services/kernel/catalog.ts';
import { formatLoadError, loadWorkspace } from '../../services/workspace/load.ts';

type WorkspaceFiles = Record<string, string | object>;

const prefix = 'intentd-ws-';
let home: string | undefined;

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

/** Test workers are ended without a chance to tidy up, so each process clears the folders of those that are gone. */
function newFolder(): string {
  if (!home) {
    for (const name of readdirSync(tmpdir())) {
      const pid = name.startsWith(prefix) ? Number.parseInt(name.slice(prefix.length), 10) : 0;
      if (pid > 0 && !isRunning(pid)) rm(join(tmpdir(), name), { recursive: true, force: true }, () => {});
    }
    home = mkdtempSync(join(tmpdir(), `${prefix}${process.pid}-`));
  }
  return mkdtempSync(`${home}/`);
}

/** Writes the files into `dir`, by default a new temporary folder. Objects are written as YAML. */
export function writeWorkspace(files: WorkspaceFiles, dir?: string): string {
  const root = dir ?? newFolder();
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
