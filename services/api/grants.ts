import type { DeliveryRequest, ExtendedReceipt, ReportRequest } from '../contract/grant.ts';
import { problem } from '../contract/problem.ts';
import type { Grant, Receipt } from '../contract/receipt.ts';
import { noteDelivery } from '../kernel/calls/delivery.ts';
import { runsInCaller } from '../kernel/catalog.ts';
import { extend } from '../kernel/execution/claim.ts';
import type { Work } from '../kernel/execution/gate.ts';
import { type Asker, changeFor, grantHeldBy, isGrantOf, openGrant, readReport } from '../kernel/execution/grant.ts';
import { type Moment, settleSend } from '../kernel/execution/settle.ts';
import { awaitsRecovery } from '../kernel/gap/doubt.ts';
import { toReceipt } from '../kernel/receipt.ts';
import type { Change, IntentRecord } from '../kernel/record.ts';
import { isUnderWay } from '../kernel/status.ts';
import { changeIntent, type IntentDecision } from '../ledger/execution/change.ts';
import type { Waiters } from '../ledger/execution/waiters.ts';
import { workLoader } from '../ledger/execution/work.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Caller } from './caller.ts';
import { Refusal } from './reply.ts';

/** Nothing announces that a wait, a pause or a twin's lease has ended, so a caller that waits looks this often. */
const lookSeconds = 0.5;
const insufficientPrivilege = '42501';

interface Ask {
  claimId: string;
  /** When the request arrived. */
  askedAt: number;
  waitSeconds: number;
  /** This request admitted the intent, so the record in hand is all there is to know. */
  isFresh: boolean;
  /** A grant that nobody hears of would end as `unknown`. */
  hasLeft(): boolean;
}

const unavailable = (detail: string) => new Refusal(problem('unavailable', detail, { retry_after: 1 }));

/** Gives callers leave to run their intents, and records what they report. Load, let the kernel decide, write. */
export class Grants {
  private readonly loadWork;

  constructor(
    private readonly ledger: Ledger,
    private readonly waiters: Waiters,
  ) {
    this.loadWork = workLoader(ledger, Number.MAX_SAFE_INTEGER);
  }

  /** Waits until this caller has the grant, the intent is at rest, or the time is up. */
  async ask(caller: Caller, admitted: IntentRecord, ask: Ask): Promise<{ record: IntentRecord; grant: Grant | null }> {
    const { clock, salt } = this.ledger;
    const { catalog } = caller;
    const { sequence, needs, action } = admitted.intent;
    const asker: Asker = { agent: caller.principal.id, claimId: ask.claimId, salt };
    const heldIn = (record: IntentRecord) => grantHeldBy(record, asker, clock.now(), ask.askedAt);
    // An earlier try, a need or a neighbor may have changed since admission read them.
    const isAllKnown = ask.isFresh && sequence === 0 && !needs && !catalog.actions.get(action)?.linkSignature;

    for (let known = isAllKnown ? { record: admitted, pausedBy: null } : undefined; ; known = undefined) {
      const { facts, after } = await this.write<Work>({
        known,
        read: () => this.load(caller, admitted),
        decide: (work) => {
          const change = heldIn(work.record) || ask.hasLeft() ? null : changeFor(work, asker, this.moment(caller));
          return { change, catalog };
        },
      });
      const record = after ?? facts.record;
      const grant = heldIn(record);
      if (grant || ask.hasLeft()) return { record, grant };
      if (after) continue;
      const secondsLeft = ask.waitSeconds - (clock.now() - ask.askedAt) / 1000;
      if (secondsLeft <= 0 || !isUnderWay(record.state.status) || this.waiters.isFull) return { record, grant: null };
      await this.waiters.wait(record, Math.min(secondsLeft, lookSeconds));
    }
  }

  async extend(caller: Caller, id: string, grant: string): Promise<ExtendedReceipt> {
    const askedAt = this.ledger.clock.now();
    const { catalog } = caller;
    const record = await this.change(caller, id, grant, (current, { now }) => {
      const action = catalog.actions.get(current.intent.action);
      const change = action && runsInCaller(action) && extend(current, grant, action, now);
      if (change) return change;
      const receipt = toReceipt(current, catalog);
      const message = 'Stop the function if you can. Report its outcome all the same: a late success is recorded.';
      throw new Refusal(
        problem('already_decided', 'This grant can no longer be extended.', { receipt, next: { do: 'stop', message } }),
      );
    });
    const stop = record.state.call?.isStopped ?? false;
    return { ...toReceipt(record, catalog), grant: openGrant(record, askedAt) as Grant, stop };
  }

  async noteDelivery(caller: Caller, read: () => Promise<IntentRecord>, told: DeliveryRequest): Promise<Receipt> {
    const { principal, catalog } = caller;
    const { facts, after } = await this.write({
      read,
      decide: (record) => {
        if (record.intent.agent !== principal.id || !runsInCaller(catalog.actions.get(record.intent.action)))
          throw new Refusal(
            problem('forbidden', 'Only its own agent can tell this, of an intent that runs in its caller.'),
          );
        return { change: noteDelivery(record, told, this.ledger.clock.now()), catalog };
      },
    });
    return toReceipt(after ?? facts, catalog);
  }

  /** The first report of a grant counts, and a repeat gets the receipt as it stands. */
  async report(caller: Caller, id: string, report: ReportRequest): Promise<Receipt> {
    const { principal, catalog } = caller;
    const record = await this.change(caller, id, report.grant, (current, moment) =>
      settleSend(current, report.grant, readReport(current, report, principal.id, catalog, moment.now), moment),
    );
    return toReceipt(record, catalog);
  }

  private async change(
    caller: Caller,
    id: string,
    grant: string,
    decide: (record: IntentRecord, moment: Moment) => Change | null,
  ): Promise<IntentRecord> {
    if (!isGrantOf(grant, id, caller.principal.id, this.ledger.salt)) {
      throw new Refusal(problem('forbidden', 'You were given no such grant for this receipt.'));
    }
    const { catalog } = caller;
    const read = async () => {
      const work = (await this.loadWork({ id }, catalog)) as Work | undefined;
      if (work) return work.record;
      // A copy of the feed may yet bring it back, and its caller goes on reporting until then.
      throw new Refusal(
        this.ledger.marks.gap?.pause ? awaitsRecovery() : problem('not_found', 'There is no such receipt.'),
      );
    };
    const { facts, after } = await this.write({
      read,
      decide: (record) => ({ change: decide(record, this.moment(caller)), catalog }),
    });
    return after ?? facts;
  }

  private moment({ catalog }: Caller): Moment {
    return { catalog, now: this.ledger.clock.now(), jitter: Math.random() };
  }

  private async load({ catalog }: Caller, { intent }: IntentRecord): Promise<Work> {
    const connector = catalog.actions.get(intent.action)?.execution.connector.name;
    const work = await this.loadWork({ id: intent.id, connector }, catalog);
    if (!work) throw unavailable(`The ledger has lost ${intent.id}, as in a restore.`);
    return work as Work;
  }

  private write<Facts>(decision: IntentDecision<Facts>) {
    return changeIntent(this.ledger, decision).catch((error) => {
      if (error?.code !== insufficientPrivilege) throw error;
      throw unavailable('No executor has taken up a workspace in which this action runs in its caller.');
    });
  }
}
