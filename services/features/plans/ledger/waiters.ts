import type { Plan } from '../../../contract/plan.ts';
import { query } from '../../../ledger/db/statement.ts';
import { waitersMax } from '../../../ledger/execution/waiters.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import { isMoving } from '../kernel/view.ts';

const atRest = `
  select p.id from json_array_elements_text($1::text::json) wanted
  cross join lateral (select id, status from intentd.plans where id = wanted limit 1) p
  where p.status <> 'running'`;

/** Callers that wait for plans to become final or `waiting`. */
export class PlanWaiters {
  private readonly byId = new Map<string, Set<() => void>>();
  private count = 0;
  private closed = false;

  constructor(private readonly ledger: Ledger) {}

  /**
   * Calls `look` now, and again on each news of the plan, until it gives a plan that is not moving. Past the time or
   * the bound it gives the plan as it stands, which is always a right answer.
   */
  async wait(id: string, seconds: number, look: () => Promise<Plan>): Promise<Plan> {
    if (seconds <= 0 || this.closed || this.count >= waitersMax) return look();
    let isLate = false;
    let wake = () => {};
    const onNews = () => wake();
    const timer = setTimeout(() => {
      isLate = true;
      wake();
    }, seconds * 1000);
    const wakes = this.byId.get(id) ?? new Set();
    this.byId.set(id, wakes.add(onNews));
    this.count++;

    try {
      for (let seen: Plan | undefined; ; ) {
        const news = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const last: Plan | undefined = seen;
        seen = await (last ? look().catch(() => last) : look());
        if (!isMoving(seen) || isLate || this.closed) return seen;
        await news;
      }
    } finally {
      clearTimeout(timer);
      wakes.delete(onNews);
      if (wakes.size === 0) this.byId.delete(id);
      this.count--;
    }
  }

  tell(id: string): void {
    for (const wake of this.byId.get(id) ?? []) wake();
  }

  /** For notifications that were lost. */
  async poll(): Promise<void> {
    if (this.byId.size === 0) return;
    const rows = await query<{ id: string }>(this.ledger.sql, atRest, JSON.stringify([...this.byId.keys()]));
    for (const { id } of rows) this.tell(id);
  }

  /** Answers everyone now. */
  close(): void {
    this.closed = true;
    for (const id of this.byId.keys()) this.tell(id);
  }
}
