import { isUtf8 } from 'node:buffer';
import fs from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Fault } from '../../contract/fault.ts';
import { makePrivateFolder, privatePath, replaceFile } from '../private-files.ts';
import type { Launcher } from './wrap-entry.ts';

export const desktopFile = 'claude_desktop_config.json';

/** The clients' files that exist: the user's own, and those of the project in the working folder. */
export function usualFiles(): string[] {
  const home = homedir();
  const { XDG_CONFIG_HOME, CLAUDE_CONFIG_DIR } = process.env;
  const isMac = process.platform === 'darwin';
  const apps = isMac ? join(home, 'Library/Application Support') : XDG_CONFIG_HOME || join(home, '.config');
  const vsCode = ['Code', 'Code - Insiders'].flatMap((edition) => {
    const user = join(apps, edition, 'User');
    const profiles = fs.existsSync(join(user, 'profiles')) ? fs.readdirSync(join(user, 'profiles')) : [];
    return [user, ...profiles.map((profile) => join(user, 'profiles', profile))];
  });
  const files = [
    join(CLAUDE_CONFIG_DIR || home, '.claude.json'),
    join(apps, 'Claude', desktopFile),
    ...[join(home, '.cursor'), ...vsCode].map((folder) => join(folder, 'mcp.json')),
    ...['.mcp.json', '.cursor/mcp.json', '.vscode/mcp.json'].map((file) => resolve(file)),
  ].filter((file) => fs.existsSync(file));
  return [...new Map(files.map((file) => [fs.realpathSync(file), file])).values()];
}

/** Whole paths, since a desktop client has a short PATH and any working folder. */
export function launcherWith(options: string[]): Launcher {
  const program = fileURLToPath(new URL('../../cli/main.js', import.meta.url));
  if (program.includes('/_npx/'))
    throw new Fault("This intentd is in npx's cache, which may be cleared. Install it with npm install -g first.");
  // A package manager's link outlasts an upgrade of Node, and the path behind it does not.
  const links = ['/opt/homebrew/bin', '/home/linuxbrew/.linuxbrew/bin', '/usr/local/bin'].map((bin) => `${bin}/node`);
  const link = links.find((path) => fs.existsSync(path) && fs.realpathSync(path) === process.execPath);
  return { node: link ?? process.execPath, program, options };
}

export function readConfig(file: string): string {
  const bytes = fs.readFileSync(file);
  if (!isUtf8(bytes)) throw new Fault('It is not UTF-8.');
  return bytes.toString();
}

/** Gives the backup's path. That is not beside the file, where it could be committed though the file is ignored. */
export function writeConfig(file: string, was: string, text: string): string {
  const real = fs.realpathSync(file);
  fs.accessSync(real, fs.constants.W_OK);
  const { mode, uid, gid } = fs.statSync(real);
  const folder = privatePath('backups');
  const stamp = new Date().toISOString().replaceAll(':', '');
  const backup = join(folder, `${stamp}${real.replaceAll('/', '_').slice(-60)}`);
  makePrivateFolder(folder);
  fs.writeFileSync(backup, was, { flag: 'wx', flush: true });
  fs.chmodSync(backup, mode);
  replaceFile(real, text, (draft) => {
    fs.chownSync(draft, uid, gid);
    fs.chmodSync(draft, mode);
  });
  return backup;
}
