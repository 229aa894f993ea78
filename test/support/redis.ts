import { once } from 'node:events';
import { connect } from 'node:net';
import { Daemon } from './daemon.ts';
import { freePort } from './ports.ts';
import { redisPath } from './programs.ts';

export interface RedisServer {
  url: string;
  port: number;
  /** Ends the server for good. */
  stop(): Promise<void>;
  /** kill -9. Nothing is saved, so the next start is empty. */
  kill(): Promise<void>;
  /** Starts it again, on the same port. */
  start(): Promise<void>;
  /** FLUSHALL. */
  flush(): Promise<void>;
}

async function flush(port: number): Promise<void> {
  const socket = connect(port, '127.0.0.1');
  socket.write('FLUSHALL\r\n');
  const [reply] = await once(socket, 'data');
  socket.destroy();
  if (!String(reply).startsWith('+OK')) throw new Error(`FLUSHALL answered ${reply}`);
}

/** Starts a Redis of its own on a free port. */
export async function startRedis(): Promise<RedisServer> {
  if (!redisPath) throw new Error('Redis is not installed. On Debian: apt-get install redis-server');
  const program = redisPath;
  const daemon = new Daemon('redis', 'SIGKILL');
  const port = await freePort();
  const args = ['--port', String(port), '--bind', '127.0.0.1', '--save', '', '--appendonly', 'no'];
  const start = () => daemon.start(program, args, /Ready to accept connections/i);
  await start();
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    start,
    flush: () => flush(port),
    kill: () => daemon.kill(),
    stop: () => daemon.remove(),
  };
}
