import { query } from './db/statement.ts';
import { every, type Loop } from './every.ts';
import type { Ledger } from './ledger.ts';

/** Past this a caller gets its receipt or plan as it stands, at once, which is always a right answer. */
export const waitersMax = 10_000;
/** For notifications that were lost: a dropped connection, or a pooler that carries none. */
const pollMs = 1000;

/** How to learn that a row has come to rest. */
interface Source {
  channel: string;
  /** The ids that a notification on the channel tells of. */
  idsIn(payload: string): string[];
  table: string;
  /** SQL over the table's `status`. */
  isAtRest: string;
}

/** The callers that wait in this process for rows of one table, by id. Each is woken once. */
export class WaitList<News = never> {
  private count = 0;
  private isClosed = false;
  private polling: Loop | undefined;

  constructor(
    private readonly ledger: Ledger,
    private readonly countMax = waitersMax,
    private readonly byId = new Map<string, Set<(news?: News) => void>>(),
  ) {}

  /** Nobody may enter then. */
  get isFull(): boolean {
    return this.isClosed || this.count >= this.countMax;
  }

  /** Calls `onRest` for each awaited row that comes to rest, in any process, and perhaps more than once. */
  listen({ channel, idsIn, table, isAtRest }: Source, onRest: (id: string) => void): Promise<void> {
    const { sql, log, database } = this.ledger;
    const atRest = `
      select found.id from json_array_elements_text($1::text::json) wanted
      cross join lateral (select id, status from intentd.${table} where id = wanted limit 1) found
      where ${isAtRest}`;
    const tellOf = (ids: string[]) => {
      for (const id of ids) if (this.byId.has(id)) onRest(id);
    };
    this.polling = every(pollMs, `waiters for ${table}`, log, async () => {
      if (this.byId.size === 0) return;
      const rows = await query<{ id: string }>(sql, atRest, JSON.stringify([...this.byId.keys()]));
      tellOf(rows.map(({ id }) => id));
    });
    return database.listen(channel, (payload) => tellOf(idsIn(payload)), this.polling.nudge);
  }

  /** `woken` gives what is next told of the id. It gives undefined after `ms`, on `leave`, or when the list closes. */
  enter(id: string, ms: number): { woken: Promise<News | undefined>; leave(): void } {
    const wakes = this.byId.get(id) ?? new Set();
    let resolve: (news?: News) => void;
    const woken = new Promise<News | undefined>((given) => {
      resolve = given;
    });
    const wake = (news?: News) => {
      if (!wakes.delete(wake)) return;
      if (wakes.size === 0) this.byId.delete(id);
      this.count--;
      clearTimeout(timer);
      resolve(news);
    };
    const timer = setTimeout(wake, ms);
    this.byId.set(id, wakes.add(wake));
    this.count++;
    return { woken, leave: () => wake() };
  }

  tell(id: string, news?: News): void {
    for (const wake of this.byId.get(id) ?? []) wake(news);
  }

  /** Wakes everyone now. */
  close(): void {
    this.isClosed = true;
    void this.polling?.stop();
    for (const id of this.byId.keys()) this.tell(id);
  }
}
