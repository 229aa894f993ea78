import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';

type Target = { path: string } | { host: string; port: number };

/** How long the server has to close its side, once we have closed ours. */
const lingerMs = 1000;

/**
 * Opens a socket for postgres.js that always finishes closing. Its own socket waits for the server's goodbye, and when
 * that never comes it holds a place in the pool for ever.
 */
export async function openSocket(target: Target, timeoutMs: number): Promise<Duplex> {
  const socket = connect({ ...target, noDelay: true });
  const late = () => socket.destroy(Object.assign(new Error('the server did not answer'), { code: 'ETIMEDOUT' }));
  const timer = setTimeout(late, timeoutMs);
  await once(socket, 'connect').finally(() => clearTimeout(timer));
  return socket.once('finish', () => setTimeout(() => socket.destroy(), lingerMs).unref());
}
