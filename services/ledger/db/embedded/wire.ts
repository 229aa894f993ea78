import { Duplex } from 'node:stream';
import type { PGlite } from '@electric-sql/pglite';

const terminate = 'X'.charCodeAt(0);
const errorResponse = 'E'.charCodeAt(0);
/** The SQLSTATE of a server that is going down: an outage, and one that postgres.js does not wait out. */
const cannotConnectNow = '57P03';

/** Where the message at `start` ends. A message is a type byte, then a length that counts itself. */
const endOf = (bytes: Buffer, start: number) => start + 1 + bytes.readUInt32BE(start + 1);

function simpleQuery(text: string): Buffer {
  const message = Buffer.from(`Q\0\0\0\0${text}\0`);
  message.writeUInt32BE(message.length - 1, 1);
  return message;
}

/** The message of an error after which a real server would have ended the session, or itself. */
function fatalErrorIn(reply: Buffer): string | undefined {
  for (let start = 0; start + 5 <= reply.length; start = endOf(reply, start)) {
    if (reply[start] !== errorResponse) continue;
    const fields = reply.toString('utf8', start + 5, endOf(reply, start)).split('\0');
    if (fields.includes('VFATAL') || fields.includes('VPANIC')) return fields.find((f) => f[0] === 'M')?.slice(1) ?? '';
  }
  return undefined;
}

/** Carries the Postgres protocol to PGlite's one session in memory: a TCP port would be an open door past the kernel. */
export class Wire {
  readonly #engine: PGlite;
  readonly #onFatal: (reason: string) => void;
  readonly #whyUnfit: () => string | undefined;
  #socket: Duplex | undefined;
  #failure: Error | undefined;

  /** `whyUnfit` is asked before each exchange. If it gives a reason, the engine is not used again. */
  constructor(engine: PGlite, whyUnfit: () => string | undefined, onFatal: (reason: string) => void) {
    this.#whyUnfit = whyUnfit;
    this.#engine = engine;
    this.#onFatal = onFatal;
  }

  /** PGlite carries on after a PANIC, such as a failed write of its log. Nothing it says then can be trusted. */
  get failed(): boolean {
    return this.#failure !== undefined;
  }

  connect(): Duplex {
    if (this.#failure) throw this.#failure;
    if (this.#socket && !this.#socket.destroyed) throw new Error('The embedded database has only one connection');
    // The session outlives a connection, and the last one may have left a transaction open.
    if (this.#socket) for (const text of ['rollback', 'deallocate all']) this.#exchange(simpleQuery(text));

    let started = false;
    let unread: Buffer = Buffer.alloc(0);
    const socket = new Duplex({
      read() {},
      write: (chunk: Buffer, _encoding, done) => {
        unread = unread.length > 0 ? Buffer.concat([unread, chunk]) : chunk;
        // PGlite takes whole messages only. The first is the startup packet, which has no type byte.
        let end = started ? 0 : unread.length;
        started = true;
        while (end + 5 <= unread.length && unread[end] !== terminate && endOf(unread, end) <= unread.length) {
          end = endOf(unread, end);
        }
        const messages = unread.subarray(0, end);
        unread = Buffer.from(unread.subarray(end));
        try {
          const reply = end > 0 ? this.#exchange(messages) : undefined;
          // Queries block the event loop, so let other I/O have a turn between them.
          if (reply?.length) setImmediate(() => socket.push(reply));
          done();
        } catch (error) {
          done(error as Error);
        }
      },
      final(done) {
        done();
        setImmediate(() => socket.destroy());
      },
    });
    this.#socket = socket;
    return socket;
  }

  #exchange(messages: Buffer): Buffer {
    if (this.#failure) throw this.#failure;
    const unfit = this.#whyUnfit();
    if (unfit) throw this.#fail(unfit);
    const chunks: Buffer[] = [];
    const onRawData = (bytes: Uint8Array) => void chunks.push(Buffer.from(bytes));
    // Without `syncToFs` the call has finished by the time it returns its promise.
    this.#engine.execProtocolRawStream(messages, { syncToFs: false, onRawData }).catch((error) => {
      this.#socket?.destroy(this.#fail(String(error)));
    });
    const reply = Buffer.concat(chunks);
    const fatal = fatalErrorIn(reply);
    if (fatal !== undefined) throw this.#fail(fatal);
    return reply;
  }

  #fail(reason: string): Error {
    if (!this.#failure) this.#onFatal(reason);
    this.#failure ??= Object.assign(new Error(`The embedded database has stopped: ${reason}`), {
      code: cannotConnectNow,
    });
    return this.#failure;
  }
}
