import type { JsonObject } from '../../contract/json.ts';
import { observedAction } from '../../contract/observed.ts';
import type { Receipt } from '../../contract/receipt.ts';
import type { Listed } from '../../features/rekey/ledger/survey.ts';
import type { Catalog } from '../../kernel/catalog.ts';
import type { Past } from './past.ts';
import { type Answer, answerOf, Replay } from './replay.ts';

export interface Change {
  action: string;
  was: Answer;
  would: Answer;
}

export interface Backtest {
  policy: string;
  source: Past['source'];
  tenant: string | null;
  tested: number;
  /** Erased, so their params are not known. */
  not_testable: number;
  changes: Listed<Change & Pick<Receipt, 'id' | 'agent' | 'created_at'>>;
  /** The changes, counted by kind. */
  summary: (Change & { count: number })[];
  new_keys: number;
  /** Pairs of receipts whose keys differ and would be one. */
  merges: Listed<string[]>;
  /** Pairs of receipts that share a key and would not. */
  splits: Listed<string[]>;
}

function note<Item>(listed: Listed<Item>, item: Item, listedMax: number): void {
  if (listed.count++ < listedMax) listed.first.push(item);
}

/** Finds the intents that share a key under one workspace and not under the other. Each such key is reported once. */
class Divergence {
  readonly #first = new Map<string, { id: string; other: string } | 'told'>();

  pairFor(id: string, key: string, other: string): string[] | null {
    const first = this.#first.get(key);
    if (!first) this.#first.set(key, { id, other });
    if (!first || first === 'told' || first.other === other) return null;
    this.#first.set(key, 'told');
    return [first.id, id];
  }
}

/** Which rule denies does not matter to the agent, but which reviews are asked for matters to the reviewers. */
const differs = (was: Answer, would: Answer): boolean =>
  was.effect !== would.effect || (was.effect === 'review' && JSON.stringify(was) !== JSON.stringify(would));

/** The record of an observed call stands for the intent that the call would have been, which was allowed. */
function asIntended(receipt: Receipt): Receipt {
  const { action, params } = receipt.params ?? {};
  const isObserved = receipt.action === observedAction && typeof action === 'string' && params !== undefined;
  return isObserved ? { ...receipt, action, params: params as JsonObject } : receipt;
}

/** Intents before `since` are read too, since limits, needs and keys rest on them. */
export async function backtest(catalog: Catalog, past: Past, since: number, listedMax: number): Promise<Backtest> {
  const none = () => ({ count: 0, first: [] });
  const report: Backtest = {
    ...{ policy: catalog.hash, source: past.source, tenant: past.tenant, tested: 0, not_testable: 0 },
    ...{ changes: none(), summary: [], new_keys: 0, merges: none(), splits: none() },
  };
  const replay = new Replay(catalog, past);
  const kinds = new Map<string, Backtest['summary'][number]>();
  const [byNewKey, byOldKey] = [new Divergence(), new Divergence()];

  for await (const page of past.pages()) {
    for (const recorded of page) {
      const receipt = asIntended(recorded);
      // An observed call never had a key.
      const hadKey = receipt === recorded;
      const { id, action, agent, created_at } = receipt;
      const isTested = Date.parse(created_at) >= since;
      if (receipt.params === null) {
        replay.keep(receipt);
        if (isTested) report.not_testable++;
        continue;
      }
      const { key, answer: would } = await replay.decide(receipt, !isTested);
      if (hadKey && key !== null && receipt.ref !== null) {
        const [merge, split] = [byNewKey.pairFor(id, key, receipt.key), byOldKey.pairFor(id, receipt.key, key)];
        if (merge) note(report.merges, merge, listedMax);
        if (split) note(report.splits, split, listedMax);
      }
      // Under `key: none` a key is random, so it cannot be made again.
      if (hadKey && key !== null && key !== receipt.key && catalog.actions.get(action)?.key !== 'none')
        report.new_keys++;
      if (!isTested) continue;

      report.tested++;
      const was = answerOf(receipt.decision, receipt.error?.code ?? null);
      if (!differs(was, would)) continue;
      note(report.changes, { id, created_at, agent, action, was, would }, listedMax);
      const name = JSON.stringify([action, was, would]);
      kinds.set(name, { action, was, would, count: (kinds.get(name)?.count ?? 0) + 1 });
    }
  }
  return { ...report, summary: [...kinds.values()].sort((a, b) => b.count - a.count) };
}
