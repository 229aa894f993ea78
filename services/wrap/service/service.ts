import type { Client } from '../../client/index.ts';
import type { Tool } from '../relay/tool-list.ts';

/** What the gate needs of a service: the wraps' own, or a shared one. */
export interface Service {
  client: Client;
  /** Called with each page of tools. It never waits. */
  see(tools: readonly Tool[]): void;
  /** Called before a tool that may be a read is let through. A promise: `isRead` does not know yet. */
  lookUp?(tool: Tool): Promise<void> | undefined;
  /** The service's word on a tool, as far as it is known without waiting. Undefined: the tool's hints stand. */
  isRead(tool: Tool): boolean | undefined;
  /** The action of a write, once that can be submitted. Throws a `Fault` that says why it cannot. */
  actionOf(tool: Tool): Promise<string>;
  /** For a person: how to get to a page of the console. */
  wayTo(path: string): string;
  close?(): Promise<void>;
}

/** Outlasts a restart of the service, and still ends well before a client gives up on its call. */
export const retryForMs = 10_000;
