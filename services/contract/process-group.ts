import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Readable, Writable } from 'node:stream';

// A command such as `npx` starts the real server as a grandchild, and passes no signal on. So a server gets a process
// group of its own, and signals go to all of it.

/** A process that the server started may keep its stdout open after it has died. */
const lastOutputMs = 500;
const killAfterMs = 1500;
const isWindows = process.platform === 'win32';

/** Waits for the end of its input, which comes however this process ends. Then it ends what is left of group `$1`. */
const watchScript = `read -r _
kill -s 0 -- "-$1" && sleep 2 && kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"`;

export interface ProcessGroup {
  child: ChildProcessByStdio<Writable, Readable, null>;
  signal(name: NodeJS.Signals): void;
  /** Closes its input, and gives it `graceMs` to end by itself. Resolves once the child has closed. */
  end(graceMs: number): Promise<void>;
}

interface Options {
  env: NodeJS.ProcessEnv;
  cwd?: string | undefined;
  stderr: 'inherit' | 'ignore';
}

function signalGroup(pid: number, name: NodeJS.Signals): void {
  // Windows has no groups and no gentle signal.
  if (isWindows) spawn('taskkill', ['/pid', `${pid}`, '/t', '/f'], { stdio: 'ignore' }).on('error', () => {});
  else {
    try {
      process.kill(-pid, name);
    } catch {
      // All of it has ended.
    }
  }
}

/** In a group of its own too, so that it outlives a signal to this process's group. Gives the way to set it off. */
function watch(pid: number): () => void {
  const watcher = spawn('/bin/sh', ['-c', watchScript, 'intentd-watch', `${pid}`], {
    cwd: '/',
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  // Where there is no shell, only this process ends the group.
  watcher.on('error', () => {}).unref();
  return () => watcher.stdin?.destroy();
}

/** Starts a command that ends with this process, and with it everything that it starts. */
export function startGroup(command: string, args: readonly string[], { env, cwd, stderr }: Options): ProcessGroup {
  const child = spawn(command, args, { env, cwd, detached: !isWindows, stdio: ['pipe', 'pipe', stderr] });
  const { pid } = child;
  let isOver = pid === undefined;
  const signal = (name: NodeJS.Signals) => void (isOver || signalGroup(pid as number, name));
  const setOffWatcher = pid === undefined || isWindows ? undefined : watch(pid);

  // A broken pipe is followed by the end of the process.
  child.stdin.on('error', () => {});
  child.on('exit', () => {
    if (!isWindows) signal('SIGTERM');
    // Its id may soon be another's. The watcher stops as soon as it finds the group empty.
    isOver = true;
    setOffWatcher?.();
    setTimeout(() => child.stdout.destroy(), lastOutputMs).unref();
  });
  const closed = new Promise<void>((resolve) => child.on('close', () => resolve()));
  return {
    child,
    signal,
    end(graceMs) {
      child.stdin.end();
      setTimeout(signal, graceMs, 'SIGTERM').unref();
      setTimeout(signal, graceMs + killAfterMs, 'SIGKILL').unref();
      return closed;
    },
  };
}
