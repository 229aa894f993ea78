import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../contract/log.ts';
import { readGeneration } from '../features/restore/ledger/restores.ts';
import type { Catalog } from '../kernel/catalog.ts';
import { withdrawClaim } from '../kernel/execution/claim.ts';
import { type Moment, type Outcome, settleSend } from '../kernel/execution/settle.ts';
import type { Work } from '../kernel/execution/step.ts';
import type { Change, IntentRecord } from '../kernel/record.ts';
import { followingRefs, followingRefsAsked } from '../kernel/restore/clearance.ts';
import { isOutage } from '../ledger/db/outage.ts';
import { isContention } from '../ledger/db/statement.ts';
import { changeWriter } from '../ledger/execution/change.ts';
import { type Oversized, workLoader } from '../ledger/execution/work.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { smallBytesMax } from '../ledger/records.ts';

const outageRetryMs = 200;

/** The executor's side of the ledger. */
export class IntentStore {
  private readonly loadWhole;
  private readonly loadSmall;
  private readonly writeChange;
  private closed = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly catalog: () => Catalog,
  ) {
    this.loadWhole = workLoader(ledger, Number.MAX_SAFE_INTEGER);
    this.loadSmall = workLoader(ledger, smallBytesMax);
    this.writeChange = changeWriter(ledger, 'executor');
  }

  moment = (): Moment => ({ catalog: this.catalog(), now: this.ledger.clock.now(), jitter: Math.random() });

  load(id: string, connector?: string): Promise<Work | undefined> {
    return this.loadWhole({ id, connector }) as Promise<Work | undefined>;
  }

  /** For the first look at an intent. Of a large one it reads only the size. */
  loadIfSmall(id: string): Promise<Work | Oversized | undefined> {
    return this.loadSmall({ id });
  }

  /** The refs of the tries that may have followed it in a restore's gap. */
  async laterRefs({ intent }: IntentRecord, contact: 'lookup' | 'send'): Promise<string[]> {
    const generation = await readGeneration(this.ledger, intent.keySpace);
    return followingRefs(this.ledger.id, intent, generation, followingRefsAsked[contact]);
  }

  /** The record as it now is, or null if the fence refused the change. */
  write(change: Change, catalog = this.catalog()): Promise<IntentRecord | null> {
    return this.writeChange(change, catalog);
  }

  /** A reply in hand is the only proof there may ever be, so it is held through any outage until it is written. */
  async settle(claimed: IntentRecord, token: string, outcome: Outcome): Promise<IntentRecord | null> {
    const persist = (as: Outcome) => this.persist(claimed, (record) => settleSend(record, token, as, this.moment()));
    try {
      return await persist(outcome);
    } catch (error) {
      if (this.closed) throw error;
      this.ledger.log.error(
        { id: claimed.intent.id, cause: causeOf(error) },
        'A reply is recorded without its content',
      );
      const detail = `${outcome.detail}; its content could not be recorded`;
      return persist({ ...outcome, detail, response: undefined, result: null });
    }
  }

  /** For a claim whose commit got no answer. */
  withdraw(claim: Change): Promise<IntentRecord | null> {
    return this.persist(claim.before, (record) => withdrawClaim(record, claim, this.moment()));
  }

  /** Decides and writes, through any outage, and decides again on a fresh record each time the fence refuses. */
  private async persist(
    known: IntentRecord,
    decide: (record: IntentRecord) => Change | null,
  ): Promise<IntentRecord | null> {
    for (let record: IntentRecord | undefined = known; record; ) {
      const change = decide(record);
      if (!change) return record;
      const written = await this.patiently(() => this.write(change));
      if (written) return written;
      record = (await this.patiently(() => this.load(known.intent.id)))?.record;
    }
    return null;
  }

  private async patiently<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (this.closed || !(isOutage(error) || isContention(error))) throw error;
        await sleep(outageRetryMs);
      }
    }
  }

  /** Gives up on what is still unwritten. Its leases run out, and recovery takes over. */
  close(): void {
    this.closed = true;
  }
}
