import { hash, randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { byShortPath } from '../../../contract/socket-path.ts';

/** Processes that start together may all step back, so each tries again after a random pause. */
const triesMax = 6;
const pauseMsMax = 100;

const socketName = /^lock-[0-9a-f]{12}$/;
const newSocketName = () => `lock-${randomBytes(6).toString('hex')}`;

export interface Lock {
  release(): void;
}

/** Anything short of proof that nobody listens counts as a live process. */
function isAlive(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on('error', ({ code }: NodeJS.ErrnoException) => resolve(code !== 'ECONNREFUSED' && code !== 'ENOENT'));
  });
}

/**
 * Listens first and looks for rivals second, so of two processes at least one sees the other. With a single shared
 * name, two could each find a dead socket and each replace it.
 */
async function tryLock(folder: string, shortFolder: string): Promise<Lock | undefined> {
  const name = newSocketName();
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(join(shortFolder, name)), 'listening');
  const release = () => {
    server.close();
    rmSync(join(folder, name), { force: true });
  };

  const others = readdirSync(folder).filter((other) => other !== name && socketName.test(other));
  const alive = await Promise.all(others.map((other) => isAlive(join(shortFolder, other))));
  // An earlier holder may have cleared our socket away in the instant before it listened.
  if (alive.includes(true) || !existsSync(join(folder, name))) return void release();
  for (const other of others) rmSync(join(folder, other), { force: true });
  return { release };
}

/** Locks a folder, or gives `undefined` if it is held. The lock is a listening Unix socket: it dies with its process. */
export function lockFolder(folder: string): Promise<Lock | undefined> {
  return byShortPath(folder, async (shortFolder) => {
    for (let tries = 1; ; tries++) {
      const lock = await tryLock(folder, shortFolder);
      if (lock || tries === triesMax) return lock;
      await sleep(randomInt(pauseMsMax));
    }
  });
}

/**
 * Locks the path of a folder that the caller has locked, or gives `undefined` if it is held. A folder's own lock goes
 * where the folder goes. This one stays, so no new ledger starts at a path whose ledger is still served.
 */
export async function lockPath(folder: string): Promise<Lock | undefined> {
  // Not TMPDIR, which a desktop client and a shell often disagree on.
  const locks = `/tmp/intentd-paths-${process.getuid?.()}`;
  mkdirSync(locks, { recursive: true, mode: 0o700 });
  if (lstatSync(locks).uid !== process.getuid?.()) throw new Error(`${locks} belongs to another user`);
  const path = join(locks, hash('sha256', realpathSync(folder)).slice(0, 32));
  if (await isAlive(path)) return undefined;
  rmSync(path, { force: true });
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(path), 'listening');
  return { release: () => void server.close() };
}
