import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Intent } from '../../client/agent.ts';
import { type Ran, runGranted } from '../../client/guard/run.ts';
import type { Reply } from '../../client/reply.ts';
import type { JsonObject } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import { isJsonObject, objectAt } from '../../contract/objects.ts';
import { observedAction } from '../../contract/observed.ts';
import type { Receipt } from '../../contract/receipt.ts';
import { intentOfCall, toolWaitSeconds } from '../../contract/tool.ts';
import { type Message, paramsOf, withMember } from '../relay/message.ts';
import type { Tool } from '../relay/tool-list.ts';
import type { Upstream } from '../relay/upstream.ts';
import type { Service } from '../service/service.ts';
import type { Call } from './call.ts';
import { failure, refusal, resultOfReceipt, stamped } from './results.ts';
import { type Ending, type Round, Sender } from './sending.ts';

/** Under the 60 s after which the official clients give up, unless they are told to count from the last progress. */
const waitWithProgressMs = 50_000;
const progressMs = 5000;
const pollMs = 500;
/** An observed call waits this long for a service that is starting, and then goes unrecorded. */
const observeMsMax = 20_000;

const argumentsPath = ['params', 'arguments'];

interface WritesOptions {
  service: Service;
  observe: boolean;
  waitMs: number | undefined;
  tell(text: string): void;
}

interface Write extends Round {
  tool: Tool;
  /** Without its action. */
  intent: JsonObject;
  /** The same for calls of one tool with the same arguments. */
  identity: string;
}

/** Canonical JSON would do, but it throws on some texts, and an observed call must go through whatever it holds. */
const inOrder = (_name: string, value: unknown) =>
  isJsonObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

function writeOf(call: Call, tool: Tool): Write {
  const args = paramsOf(call.request).arguments ?? {};
  const schema = objectAt(tool, 'inputSchema');
  const intent = isJsonObject(args) ? intentOfCall({ action: '', params: schema }, args) : { params: args };
  const message =
    intent.params === args ? call.request : withMember(call.request, [...argumentsPath, '_intent'], undefined);
  return { call, message, tool, intent, identity: hash('sha256', JSON.stringify([tool.name, intent.params], inOrder)) };
}

/** The recorded params were reviewed. They differ from the call's only by an edit of the action, such as `cosmetic`. */
const withParams = (params: JsonObject) => (message: Message) =>
  isDeepStrictEqual(JSON.parse(JSON.stringify(paramsOf(message).arguments ?? {})), params)
    ? message
    : withMember(message, argumentsPath, params);

/** Makes an intent of each call that is not passed through, and sends the call only under its grant. */
export class Writes {
  readonly #sender: Sender;
  /** The `claim_id` of calls that gave up waiting. Under `key: none`, nothing else leads a retry to its approval. */
  readonly #unsent = new Map<string, string>();
  #isClosing = false;
  #maySend = true;

  constructor(
    upstream: Upstream,
    private readonly options: WritesOptions,
  ) {
    this.#sender = new Sender(upstream);
  }

  /** Ends the waiting for approvals and twins. With `atOnce`, calls that have not been sent are not sent. */
  close(atOnce: boolean): void {
    this.#isClosing = true;
    this.#maySend &&= !atOnce;
    this.#sender.close();
  }

  async run(call: Call, tool: Tool): Promise<void> {
    const write = writeOf(call, tool);
    if (this.#sender.resume(write.identity, write)) return;
    if (this.options.observe) return this.#observe(write);
    try {
      await this.#enforce(write);
    } catch (error) {
      call.respondWith(failure(`The tool was not called. ${causeOf(error)}`));
    }
  }

  async #enforce(write: Write): Promise<void> {
    const { service, tell, waitMs } = this.options;
    const { call, tool, identity } = write;
    const waitsUntil =
      performance.now() + (waitMs ?? (call.takesProgress ? waitWithProgressMs : toolWaitSeconds * 1000));
    let doing = 'Waiting for intentd.';
    const keepAlive = setInterval(() => call.progress(doing), progressMs);
    const work = async (params: JsonObject): Promise<Ending> => {
      clearInterval(keepAlive);
      if (this.#maySend) return this.#sender.send(identity, write, withParams(params));
      return { outcome: 'retry', call, answer: { loss: { cause: 'The wrap is closing', mayHaveRun: false } } };
    };

    try {
      const intent = { ...write.intent, action: await service.actionOf(tool) } as Intent;
      const asking = [identity, intent.retry_of, intent.repeat_of].join();
      let claimId = this.#unsent.get(asking);
      this.#unsent.delete(asking);
      let [isKept, isOwn] = [claimId !== undefined, false];
      for (let heldAt: string | undefined; ; ) {
        claimId ??= crypto.randomUUID();
        const ran = await runGranted(service.client, intent, work, { waitMs: 0, claimId });
        if (ran.ending) return this.#answer(ran);
        // What the kept claim stood for is over, so this call is judged by itself.
        if (isKept && (ran.reply.problem?.code === 'idempotency_key_reused' || ran.reply.data?.status === 'expired')) {
          [claimId, isKept] = [undefined, false];
          continue;
        }
        if (ran.reply.problem) return call.respondWith(refusal(ran.reply.problem));

        const receipt = ran.reply.data;
        isOwn ||= 'replayed' in receipt && receipt.replayed === false;
        const place = service.wayTo(`/console#/receipts/${receipt.id}`);
        doing = receipt.status === 'held' ? `Waiting for approval at ${place}.` : receipt.next.message;
        if (receipt.status === 'held' && heldAt !== receipt.id) {
          heldAt = receipt.id;
          tell(`${tool.name}: ${doing}`);
          call.progress(doing);
        }
        if (await this.#waitForChange(receipt, call, waitsUntil)) continue;
        if (receipt.status === 'held' || receipt.status === 'queued') this.#unsent.set(asking, claimId);
        const replayed = !isOwn || receipt.reported_by !== null;
        return call.respondWith(resultOfReceipt(receipt, tool, replayed, place));
      }
    } finally {
      clearInterval(keepAlive);
    }
  }

  /** False: there is nothing to wait for, or no more time. A twin is waited for as long as the server would be. */
  async #waitForChange({ id, status }: Receipt, call: Call, waitsUntil: number): Promise<boolean> {
    if (status !== 'held' && status !== 'queued' && status !== 'running') return false;
    const isWanted = () => !call.isCanceled && !this.#isClosing;
    while (isWanted() && (status === 'running' || performance.now() < waitsUntil)) {
      // The service holds its answer only while an intent is under way.
      await sleep(status === 'running' ? pollMs / 10 : pollMs);
      const reply: Reply<Receipt> = await this.options.service.client.receipt(id, {
        wait: status === 'running' ? 1 : 0,
      });
      // Nothing announces the turn of a queued intent: it has to be asked for.
      if (reply.data?.status !== status || status === 'queued') return isWanted();
    }
    return false;
  }

  /** The call is sent once, whatever intentd says or fails to say. */
  async #observe(write: Write): Promise<void> {
    const { service, tell } = this.options;
    const { tool, identity } = write;
    let sending: Promise<Ending> | undefined;
    const send = () => (sending ??= this.#sender.send(identity, write, (message) => message));
    const impatience = setTimeout(() => send().then((ending) => this.#answer({ ending })), observeMsMax);
    // A record that stayed queued would say that the call is still to come.
    const work = async (): Promise<Ending> => {
      clearTimeout(impatience);
      const ending = await send();
      return ending.outcome === 'retry' ? { ...ending, outcome: 'failed' } : ending;
    };
    try {
      const params = { action: await service.actionOf(tool), params: write.intent.params };
      const ran = await runGranted(service.client, { action: observedAction, params }, work, { waitMs: 0 });
      if (ran.ending) return this.#answer(ran);
      throw new Error(ran.reply.problem?.detail ?? 'No grant came.');
    } catch (error) {
      tell(`A call of ${tool.name} was let through, and not recorded. ${causeOf(error)}`);
      clearTimeout(impatience);
      this.#answer({ ending: await send() });
    }
  }

  #answer({ ending, reply }: Partial<Ran<Ending>>): void {
    const { call, answer } = ending as Ending;
    const { response, loss } = answer;
    if (reply?.problem) this.options.tell(`The outcome of ${call.name} is not recorded yet. ${reply.problem.detail}`);
    if (response) return void call.respond({ text: stamped(response, reply?.data) });
    const doubt = 'This may or may not have happened.';
    const advice = loss.mayHaveRun ? (!this.options.observe && reply?.data?.next.message) || doubt : undefined;
    call.respondWith(failure(`${loss.cause}. ${advice ?? 'The tool was not called. Try again later.'}`, reply?.data));
  }
}
