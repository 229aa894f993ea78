import { Queue as BullProducer, Worker } from 'bullmq';
import { Redis, type RedisOptions } from 'ioredis';
import type { Log } from '../contract/log.ts';
import { type Link, workerOptions } from './backend.ts';
import { BullQueue } from './bull-queue.ts';
import type { Queue } from './queue.ts';

const prefix = 'intentd';
const probeKeyLifeMs = 10_000;

const clientOptions = {
  // The supervisor reconnects. A client that did so itself would hold every command until then.
  retryStrategy: () => null,
  maxRetriesPerRequest: null,
  lazyConnect: true,
  disconnectTimeout: 0,
} satisfies RedisOptions;

/** Answers that no amount of waiting will change. */
const refusal = /^(WRONGPASS|NOAUTH|NOPERM|ERR (AUTH|invalid password|DB index))/;

/** Redis will not have us. The message is for the operator, and holds no password. */
export class RedisOpenError extends Error {
  override readonly name = 'RedisOpenError';
}

export function checkRedisUrl(url: string): void {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^rediss?:$/.test(parsed.protocol) || !parsed.hostname || !/^(\/\d*)?$/.test(parsed.pathname)) {
    throw new RedisOpenError('REDIS_URL must look like redis://user:password@host:6379/0, or rediss:// for TLS');
  }
  try {
    decodeURIComponent(`${parsed.username}:${parsed.password}`);
  } catch {
    throw new RedisOpenError('REDIS_URL has a stray % in its user or password. Write that character as %25');
  }
}

function connect(url: string, onFault: (error: Error) => void): Link {
  const connection = new Redis(url, clientOptions).on('error', onFault);
  connection.on('end', () => onFault(new Error('Redis closed the connection')));
  // Each worker makes a second connection to block on. It must end with the link, even if the worker hangs in closing.
  const blocking = new Set<Redis>();
  const duplicate = connection.duplicate.bind(connection);
  connection.duplicate = ((options?: RedisOptions) => {
    const copy = duplicate(options).on('error', onFault);
    copy.on('connecting', () => blocking.add(copy)).on('end', () => blocking.delete(copy));
    return copy;
  }) as Redis['duplicate'];

  return {
    // A write, since a replica or a full Redis answers PING and still takes no job.
    probe: () => connection.set(`${prefix}:probe`, '', 'PX', probeKeyLifeMs),
    // BullMQ's scripts always write events. Nobody reads them, so keep none.
    producer: (name) => new BullProducer<string[]>(name, { connection, prefix, streams: { events: { maxLen: 0 } } }),
    worker: (name, processor) => new Worker<string[]>(name, processor, { ...workerOptions, connection, prefix }),
    end() {
      for (const client of [connection, ...blocking]) client.disconnect();
    },
  };
}

/** Opens even while Redis is down, and connects when it comes. Throws if Redis is there and refuses the URL. */
export async function openRedisQueue(url: string, namespace: string, log: Log): Promise<Queue> {
  checkRedisUrl(url);
  let refused: Error | undefined;
  const backend = (onFault: (error: Error) => void) =>
    connect(url, (error) => {
      if (refusal.test(error.message)) refused = error;
      onFault(error);
    });
  const queue = await BullQueue.open(backend, namespace, log);
  if (!refused) return queue;
  await queue.close();
  throw new RedisOpenError(`Redis refused REDIS_URL: ${refused.message}`);
}
