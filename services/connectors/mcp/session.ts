import {
  Client,
  ProtocolError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import { z } from 'zod';
import { HeaderValues, HttpUrl } from '../http/endpoint.ts';
import { type Flight, fetchFor } from './fetch.ts';
import { stdioTransport } from './stdio.ts';

const Text = z.union([z.string(), z.number(), z.boolean()]).transform(String);

export const OverHttp = z.object({
  url: HttpUrl.refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), 'must hold no credentials: put them in headers'),
  headers: HeaderValues,
});
export const OverStdio = z.object({
  command: z.string(),
  args: z.array(Text).default([]),
  env: z.record(z.string(), Text).default({}),
  cwd: z.string().optional(),
});
export type Server = z.output<typeof OverHttp> | z.output<typeof OverStdio>;

/** One handshake with a server, and for stdio one child process. */
export class Session {
  readonly flights = new Map<string, Flight>();
  /** Settles when tools can be called. */
  readonly ready: Promise<Client>;
  /** No new call may use it. */
  retired = false;
  readonly #server: Server;
  readonly #timeoutMs: number;
  #transport: Transport | null = null;
  #tools = new Map<string, Tool>();

  constructor(server: Server, timeoutMs: number) {
    this.#server = server;
    this.#timeoutMs = timeoutMs;
    this.ready = this.#start();
    this.ready.catch(() => this.close());
  }

  /** A server from before 2026 gave this session an id, and may since have forgotten it. */
  get canExpire(): boolean {
    return this.#transport?.sessionId !== undefined;
  }

  /**
   * Given a definition, the SDK sends the headers that the tool asks for, and never repeats the call by itself. It has
   * no output schema: a result that does not fit one has happened all the same.
   */
  definitionOf(name: string): Tool {
    return { name, inputSchema: this.#tools.get(name)?.inputSchema ?? { type: 'object' } };
  }

  async listTools(client: Client, timeout: number): Promise<ReadonlyMap<string, Tool>> {
    const { tools } = await client.listTools(undefined, { timeout, cacheMode: 'refresh' });
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    return this.#tools;
  }

  /** Also tells the server, which would otherwise keep the session for a while. */
  async end(): Promise<void> {
    if (this.#transport instanceof StreamableHTTPClientTransport)
      await this.#transport.terminateSession().catch(() => {});
    await this.close();
  }

  async close(): Promise<void> {
    this.retired = true;
    await this.#transport?.close().catch(() => {});
  }

  async #start(): Promise<Client> {
    if ('url' in this.#server) {
      const client = await this.#connect('auto');
      if (client.getProtocolEra() === 'modern') await this.listTools(client, this.#timeoutMs);
      return client;
    }
    // Asking first would start every server twice, and some of the older ones never answer the question.
    return this.#connect('legacy').catch(async (error: unknown) => {
      if (!(error instanceof ProtocolError) || this.retired) throw error;
      await this.#transport?.close();
      return this.#connect('auto');
    });
  }

  async #connect(mode: 'auto' | 'legacy'): Promise<Client> {
    const client = new Client(
      { name: 'intentd', version: '1' },
      { versionNegotiation: { mode }, inputRequired: { autoFulfill: false }, logger: {} },
    );
    const transport = this.#newTransport();
    this.#transport = transport;
    await client.connect(transport, { timeout: this.#timeoutMs });
    // Over too large a reply the stdio transport closes itself, and says so only seconds later, when the child is gone.
    const close = transport.close.bind(transport);
    transport.close = () => {
      this.retired = true;
      return close();
    };
    client.onclose = () => {
      this.retired = true;
    };
    if (this.retired) throw new Error('The connector was closed.');
    return client;
  }

  #newTransport(): Transport {
    const server = this.#server;
    if (!('url' in server)) return stdioTransport(server);
    return new StreamableHTTPClientTransport(new URL(server.url), {
      fetch: fetchFor(this.flights, this.#timeoutMs),
      requestInit: { headers: server.headers, redirect: 'manual' },
    });
  }
}
