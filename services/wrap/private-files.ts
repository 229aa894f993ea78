import { randomUUID } from 'node:crypto';
import { chmodSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** For what holds secrets. It is apart from the workspace and from any project, which may be committed or shared. */
export const privatePath = (...path: string[]): string => join(homedir(), '.intentd-private', ...path);

export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  chmodSync(privatePath(), 0o700);
  // A home folder may itself be a repository.
  writeFileSync(privatePath('.gitignore'), '*\n');
}

/** A reader sees the old text or the new one, even after a crash. `prepare` gets the new file before it is in place. */
export function replaceFile(path: string, text: string, prepare?: (draft: string) => void): void {
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flag: 'wx', flush: true });
    prepare?.(draft);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
