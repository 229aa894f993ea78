import { causeOf } from '../../contract/log.ts';
import type { Tool } from '../relay/tool-list.ts';
import type { Upstream } from '../relay/upstream.ts';
import type { Call } from './call.ts';
import type { WritesContext, WritesOptions } from './context.ts';
import { Deliveries } from './deliveries.ts';
import { Enforcer } from './enforcer.ts';
import { observe } from './observe.ts';
import { failure } from './results.ts';
import { Sender } from './sending.ts';
import { writeOf } from './write.ts';

/** Makes an intent of each call that is not passed through. */
export class Writes {
  readonly sender: Sender;
  readonly deliveries: Deliveries;
  readonly #context: WritesContext;
  readonly #enforcer: Enforcer;

  constructor(upstream: Upstream, options: WritesOptions) {
    this.sender = new Sender(upstream);
    this.deliveries = new Deliveries(options.service.client);
    this.#context = { ...options, sender: this.sender, deliveries: this.deliveries };
    this.#enforcer = new Enforcer(this.#context);
  }

  /** Ends the waiting for approvals and twins. With `atOnce`, calls that have not been sent are not sent. */
  close(atOnce: boolean): void {
    this.deliveries.hasLeft = atOnce || this.deliveries.hasLeft || 'maybe';
    this.sender.close();
  }

  async run(call: Call, tool: Tool): Promise<void> {
    const write = writeOf(call, tool);
    // Until the write has ended, a cancel of this round must find it.
    const resumed = this.sender.resume(write);
    if (resumed) return void (await resumed);
    if (this.#context.observe) return observe(write, this.#context);
    try {
      await this.#enforcer.run(write);
    } catch (error) {
      this.#context.log({ tool: tool.name, did: 'refused', why: causeOf(error) });
      call.respondWith(failure(`The tool was not called. ${causeOf(error)}`));
    }
  }
}
