import type { Message } from './message.ts';

/** Why a request will get no response. */
export interface Loss {
  cause: string;
  /** False only with proof that the server did not act on it. */
  mayHaveRun: boolean;
  /** The server has forgotten the session, and would take the request in a new one. */
  isExpired?: boolean;
  /** The server would take the request under a sign-in that is later than `after`. */
  signIn?: { after: string | undefined };
}

export interface ConnectionEvents {
  onText(text: string): void;
  onLoss(request: Message, loss: Loss): void;
  /** Nothing more will come. `exitCode` is that of a process. */
  onEnd(loss: Loss, exitCode: number): void;
}

/** One run of a server's process, or one session with a server over HTTP. */
export interface Connection {
  send(message: Message): void;
  /** A process gets `graceMs` to end by itself. */
  close(graceMs: number): Promise<void>;
}

export type Connect = (events: ConnectionEvents) => Connection;
