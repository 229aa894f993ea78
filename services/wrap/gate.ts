import { saysReadOnly } from '../contract/wraps/tools.ts';
import type { Tool } from './relay/tool-list.ts';
import type { Service } from './service/service.ts';

/** Tells the calls that go straight to the server from those that need a grant. */
export class Gate {
  /** The tools that have ever been listed as anything but a read. A later hint does not make one a read. */
  readonly #writes = new Set<string>();

  constructor(private readonly service: Service) {}

  see(tools: readonly Tool[]): void {
    for (const tool of tools) if (!saysReadOnly(tool)) this.#writes.add(tool.name);
    this.service.see(tools);
  }

  /** For the list of tools, which cannot wait. */
  isRead(tool: Tool): boolean {
    return this.service.isRead(tool) ?? !this.#writes.has(tool.name);
  }

  /** Whether a call goes to the server with no intent. It never waits for a ledger to open. */
  mayPass(tool: Tool): boolean | Promise<boolean> {
    const lookUp = this.#writes.has(tool.name) ? undefined : this.service.lookUp?.(tool);
    return lookUp ? lookUp.then(() => this.isRead(tool)) : this.isRead(tool);
  }
}
