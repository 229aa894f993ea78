import type { Receipt } from '../../contract/receipt.ts';
import { consult, type Ruling } from '../../kernel/admission/history.ts';
import type { NeededKey, Submission } from '../../kernel/admission/submission.ts';
import type { Action, Catalog } from '../../kernel/catalog.ts';
import { endedWithNoEffect } from '../../kernel/status.ts';
import { MemoryLinks } from '../../kernel/supersession/memory-links.ts';
import { userDigestOf } from '../../kernel/user.ts';
import { type Holder, recordOf, withContent } from './holder.ts';

/** The process that recorded one intent's end may have had a clock a little ahead of the one that admitted the next. */
const clockSlackMs = 500;

const wasJudgedARepeat = ({ decision, error }: Receipt): boolean =>
  error?.code === 'repeat_denied' || (decision.reviews ?? []).some(({ rule }) => rule === 'repeat');

/** A receipt does not say whether its request named an earlier one. It is taken to have named what it came after. */
const cameAfter = (receipt: Receipt, holder: Holder | undefined): boolean =>
  holder?.recordedKey === receipt.key && (receipt.follows !== null || receipt.ref === null);

const isSuperseded = ({ supersession }: Holder, time: number): boolean =>
  supersession !== null && supersession.at <= time;

/** An erased receipt no longer tells its user, and is taken to be that of whoever asks. */
const isFor = (holder: Holder, userDigest: string | null): boolean =>
  holder.fingerprint === null || holder.userDigest === userDigest;

/** The history of each key, as a backtest goes through the past. The kernel decides what follows from it. */
export class Holders {
  /** The newest intent, and the success before it. */
  readonly #byKey = new Map<string, Holder[]>();
  /** By key and fingerprint: the last successful write of each content. */
  readonly #written = new Map<string, Holder>();
  readonly #linked = new Map<string, Holder>();
  readonly #links: MemoryLinks;

  constructor(
    private readonly catalog: Catalog,
    private readonly salt: string,
  ) {
    const linked = (id: string) => this.#linked.get(id) as Holder;
    this.#links = new MemoryLinks(
      {
        get: (id) => recordOf(linked(id)),
        under: (key) =>
          (this.#byKey.get(key) ?? []).flatMap((each) => (this.#linked.has(each.id) ? recordOf(each) : [])),
        amend(id, { supersession }) {
          if (!supersession) return;
          // Intents come in the order of their admission, so either of the two may have ended last.
          const at = Math.max(linked(id).finishedAt ?? 0, linked(supersession.by).finishedAt ?? 0);
          linked(id).supersession = { ...supersession, at };
        },
      },
      salt,
    );
  }

  /** The id of the success that stood under a needed key at that time. */
  meeting({ key, action }: NeededKey, userDigest: string | null, now: number): string | undefined {
    const stood = (each: Holder) =>
      each.status === 'succeeded' && (each.finishedAt ?? now) <= now + clockSlackMs && !isSuperseded(each, now);
    return this.#byKey.get(key ?? '')?.find((each) => each.action === action && isFor(each, userDigest) && stood(each))
      ?.id;
  }

  consult({ key, action, agent, userDigest, fingerprint, call }: Submission, receipt: Receipt, now: number): Ruling {
    const kept = new Set([...(this.#byKey.get(key) ?? []), this.#written.get(key + fingerprint) ?? []].flat());
    // A receipt does not say whether its answer arrived. It is taken to have, so an ordinary call runs again.
    const isOrdinary = call !== null && !call.isOutward;
    const holders = [...kept]
      .flatMap((holder) => asSeenBy(receipt, action, holder, now))
      .filter(({ status }) => !isOrdinary || status === 'succeeded');
    const history = {
      intents: holders.map((holder) =>
        recordOf(isFor(holder, userDigest) ? { ...holder, userDigest } : holder, action.rememberMs),
      ),
      denials: [],
    };
    const ask = (repeatOf: string | null) =>
      consult(history, {
        ...{ agent: agent.id, retryOf: null, repeatOf, replaces: action.replaces, rememberMs: action.rememberMs, now },
        userDigest,
        // Of an erased intent, only what the ledger made of its follower tells whether the two were the same.
        isSame: ({ intent }) => (intent.fingerprint ? intent.fingerprint === fingerprint : wasJudgedARepeat(receipt)),
        mayRedo: () => action.superseded === 'run',
        mayTryAnew: ({ intent }) =>
          action.retryAfterError &&
          intent.agent === agent.id &&
          holders.some(({ id, answeredWithError }) => id === intent.id && answeredWithError),
      });

    const ruling = ask(null);
    const [newest] = holders;
    if (ruling.is === 'new' || newest?.status !== 'succeeded') return ruling;
    // A write follows what it replaces without naming it.
    const wasWrite = receipt.supersedes !== null && receipt.supersedes === receipt.follows;
    const hasNamed =
      ruling.is === 'superseded'
        ? cameAfter(receipt, newest) || receipt.follows !== null
        : cameAfter(receipt, newest) && (!wasWrite || action.replaces.includes(newest.action));
    return hasNamed || isOrdinary ? ask(newest.id) : ruling;
  }

  add(receipt: Receipt, key: string, fingerprint: string | null, end: Pick<Holder, 'status' | 'finishedAt'>): void {
    const { id, action, agent } = receipt;
    const earlier = this.#byKey.get(key) ?? [];
    if (earlier[0]?.status === 'succeeded' && endedWithNoEffect(end.status)) return;
    const holder: Holder = {
      ...{ id, key, action, agent, fingerprint, supersession: null, ...end },
      userDigest: userDigestOf(this.salt, receipt.user),
      recordedKey: receipt.ref === null ? null : receipt.key,
      answeredWithError: end.status === 'unknown' && Boolean(receipt.next.with?.retry_of ?? receipt.followed_by),
    };
    this.#byKey.set(key, [holder, ...earlier.filter(({ status }) => status === 'succeeded').slice(0, 1)]);
    if (end.status === 'succeeded') this.#link(holder, receipt);
  }

  #link(holder: Holder, receipt: Receipt): void {
    const { erased, supersession, superseded_by: by } = receipt;
    const action = this.catalog.actions.get(holder.action);
    if (!action?.linkSignature) return;
    if (holder.fingerprint && action.replaces.length > 0) this.#written.set(holder.key + holder.fingerprint, holder);
    // That two intents overlapped, and what superseded an erased one, cannot be worked out again.
    if (supersession && by && (erased || supersession.kind === 'unordered')) {
      holder.supersession = { ...supersession, by, at: Date.parse(supersession.at) };
    }
    this.#linked.set(holder.id, holder);
    // An erased undo may have covered only a part.
    if (erased && receipt.supersedes === null) return;
    this.#links.write(this.#links.decide(withContent(recordOf(holder), receipt), this.catalog, 0));
  }
}

/** An earlier intent as it was when this receipt's request came. None: it had no say in the answer. */
function asSeenBy(receipt: Receipt, action: Action, holder: Holder, now: number): Holder[] {
  const wasRepeat = wasJudgedARepeat(receipt);
  // An operator may settle an `unknown` just after it was tried anew.
  const takesNewTries = ['caller', 'mcp'].includes(action.execution.connector.type);
  const slackMs = takesNewTries && !wasRepeat ? 0 : clockSlackMs;
  if (holder.finishedAt !== null && holder.finishedAt <= now + slackMs) {
    const seenAt = cameAfter(receipt, holder) && !wasRepeat ? now + clockSlackMs : now;
    const supersession = isSuperseded(holder, seenAt) ? holder.supersession : null;
    return endedWithNoEffect(holder.status) ? [] : [{ ...holder, supersession }];
  }
  // The ledger accepted both under one key, so this one did not hold it, unless by a setting that is now gone.
  const wasTriedAnew = holder.answeredWithError && takesNewTries;
  const hadLetGo = holder.recordedKey === receipt.key && (action.retryAfterError || !wasTriedAnew);
  return hadLetGo ? [] : [{ ...holder, status: 'unknown', finishedAt: null, supersession: null }];
}
