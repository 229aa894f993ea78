import { appendFileSync, existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';

// The calls that did not simply run. It holds no argument and no result, so it needs no token and no erasure.

/** Past this it starts anew, and the file before is kept. */
const bytesMax = 1024 * 1024;

export interface LogEntry {
  tool: string;
  did: 'replayed' | 'asked' | 'held' | 'refused';
  receipt?: string | undefined;
  why: string;
}

const pathIn = (dir: string): string => join(dir, '.intentd/wraps/calls.log');

export const lineOf = ({ tool, did, receipt, why }: LogEntry): string =>
  `${did} ${tool}${receipt ? ` (${receipt})` : ''}: ${why}`;

/** A log that cannot be written must not fail a call, and stderr has had the line. */
export function appendToLog(dir: string, server: string, entry: LogEntry): void {
  const path = pathIn(dir);
  try {
    if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > bytesMax) renameSync(path, `${path}.1`);
    const line = `${new Date().toISOString()} ${server} ${lineOf(entry)}`.replaceAll(/[\r\n]+/g, ' ');
    appendFileSync(path, `${line}\n`, { mode: 0o600 });
  } catch {}
}

/** Oldest first. */
export function readLog(dir: string): string[] {
  const paths = [`${pathIn(dir)}.1`, pathIn(dir)].filter((path) => existsSync(path));
  return paths.flatMap((path) => readFileSync(path, 'utf8').split('\n')).filter(Boolean);
}
