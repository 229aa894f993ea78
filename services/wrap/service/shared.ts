import { type Client, createClient } from '../../client/index.ts';
import { baseOf } from '../../client/transport.ts';
import { actionNameFor } from '../../contract/action-name.ts';
import { Fault } from '../../contract/fault.ts';
import { causeOf } from '../../contract/log.ts';
import type { Tool } from '../relay/tool-list.ts';
import { retryForMs, type Service } from './service.ts';

/** A read waits no longer than this to learn whether the service has an action for it. */
const askMsMax = 1000;
/** How long that answer stands before it is asked for again, in the background. */
const answerMsMax = 60_000;

interface SharedOptions {
  url: string;
  token: string | undefined;
  user: string | undefined;
  server: string;
  observe: boolean;
}

/** The service at INTENTD_URL. A tool that has an action there is a write, whatever its server says. */
export class SharedService implements Service {
  readonly client: Client;
  readonly #listed = new Set<string>();
  readonly #actions = new Map<string, string>();
  /** By tool. `first` is there until the first answer has come. */
  readonly #asked = new Map<string, { at: number; first?: Promise<void>; hasAction: boolean }>();

  constructor(private readonly options: SharedOptions) {
    const { url, token = '', user, observe } = options;
    try {
      this.client = createClient({
        url,
        token,
        user,
        ...(observe ? { retryForMs: 0, timeoutMs: 5000 } : { retryForMs }),
      });
    } catch (error) {
      throw new Fault(`${causeOf(error)} Check INTENTD_URL, and set INTENTD_TOKEN to an agent's token.`, 2);
    }
  }

  see(tools: readonly Tool[]): void {
    for (const { name } of tools) this.#listed.add(name);
  }

  lookUp({ name }: Tool): Promise<void> | undefined {
    const asked = this.#asked.get(name);
    if (asked && performance.now() - asked.at <= answerMsMax) return asked.first;
    const [at, hasAction] = [performance.now(), asked?.hasAction ?? false];
    const asking = this.#hasAction(name, hasAction).then((has) => void this.#asked.set(name, { at, hasAction: has }));
    const first = asked ? undefined : asking;
    this.#asked.set(name, { at, first, hasAction });
    return first;
  }

  isRead({ name }: Tool): false | undefined {
    return this.#asked.get(name)?.hasAction ? false : undefined;
  }

  async actionOf({ name }: Tool): Promise<string> {
    return this.#nameOf(name);
  }

  wayTo(path: string): string {
    return baseOf(this.options.url) + path;
  }

  /** Kept, so that a tool which is listed later cannot change it. */
  #nameOf(tool: string): string {
    const action = this.#actions.get(tool) ?? actionNameFor(this.options.server, tool, this.#listed);
    this.#actions.set(tool, action);
    return action;
  }

  /** By a dry run, because the list of actions leaves out those that this agent is denied. */
  async #hasAction(tool: string, otherwise: boolean): Promise<boolean> {
    const intent = { action: this.#nameOf(tool), params: {} };
    const reply = await this.client.dryRun(intent, { signal: AbortSignal.timeout(askMsMax) }).catch(() => undefined);
    const would = reply?.data?.would;
    return would ? !('code' in would && would.code === 'unknown_action') : otherwise;
  }
}
