import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type postgres from 'postgres';
import type { IntentRecord } from '../kernel/record.ts';
import type { Clock } from './db/clock.ts';
import { query, type Statement, statement, transact } from './db/statement.ts';

type Restores = Pick<IntentRecord, 'gap' | 'restoredAt'>;

/** A writer's latest commits. If they are in the ledger, so are all its earlier ones. */
export interface Mark {
  writer: string;
  /** More than one, since commits that were under way together can be in the log in either order. */
  counts: number[];
  at: number;
}

export const mayHaveGoneBack = (error: unknown): boolean => (error as { code?: string })?.code === '57R01';

/** When the latest restore that lost something was noticed. */
export const restoredAt = `(
  select ceil(date_part('epoch', max(noticed_at)) * 1000) from intentd.restores where id > 0 and until_at > '-infinity')`;

const mark = 'select intentd.mark($1, $2, $3::bigint[], $4)';
const restoresNow = `select intentd.gap_of(now(), null) as gap, ${restoredAt} as "restoredAt"`;
const heartbeat = `
  with folded as (
    delete from intentd.marks
    where writer = $1 and count <= $2 and count > coalesce((select through from intentd.writers where id = $1), 0)
  )
  insert into intentd.writers as w values ($1, $2, now(), $3, intentd.site())
  on conflict (id) do update set through = greatest(w.through, excluded.through), seen_at = excluded.seen_at,
    has_stopped = excluded.has_stopped, site = excluded.site`;

interface MarkNews {
  /** Told after the commit, and before anything acts on it. */
  moved: [Mark];
  refused: [];
}

/**
 * Numbers this process's commits, and remembers the latest. Each commit checks that those are still there, so a process
 * that has seen more than the ledger holds can write, and so send, nothing.
 */
export class Marks extends EventEmitter<MarkNews> {
  /** What holds for a new intent, as last read. */
  gap: Restores['gap'] = null;
  restoredAt: Restores['restoredAt'] = null;
  /** Null until the first heartbeat. A tool that has none leaves no marks. */
  latest: Mark | null = null;
  private issued = 0;
  private readonly underWay = new Set<number>();

  constructor(
    private readonly sql: postgres.Sql,
    private readonly clock: Clock,
  ) {
    super();
  }

  /** Also makes an idle process a witness of any loss that is longer than the time between two of these. */
  async beat(hasStopped = false): Promise<void> {
    await this.clock.ready();
    this.latest ??= this.startOver();
    const through = Math.min(this.issued + 1, ...this.underWay) - 1;
    const [, rows] = await this.commit(this.sql, false, [
      statement(this.sql, heartbeat, this.latest.writer, through, hasStopped),
      statement(this.sql, restoresNow),
    ]);
    Object.assign(this, rows?.[0]);
  }

  async refreshGap(): Promise<void> {
    Object.assign(this, (await query<Restores>(this.sql, restoresNow))[0]);
  }

  /** Once the loss of its commits is on record, it goes on as a new writer. */
  startOver(): Mark {
    this.latest = { writer: randomUUID(), counts: [], at: this.clock.now() };
    return this.latest;
  }

  /** For `decideAndCommit` alone. With `accepts`, it also fails while a restored ledger waits for its recovery. */
  async commit(sql: postgres.Sql, accepts: boolean, statements: Statement[]): Promise<object[][]> {
    const { latest: before } = this;
    if (!before) return transact(sql, ...statements);
    const count = ++this.issued;
    this.underWay.add(count);
    try {
      const marking = statement(sql, mark, before.writer, count, `{${before.counts}}`, accepts);
      const [, ...results] = await transact(sql, marking, ...statements);
      await this.clock.ready();
      if (this.latest?.writer === before.writer) {
        const others = this.latest.counts.filter((other) => !before.counts.includes(other));
        this.latest = { writer: before.writer, counts: [...others, count], at: this.clock.now() };
        this.emit('moved', this.latest);
      }
      return results;
    } catch (error) {
      if (mayHaveGoneBack(error)) this.emit('refused');
      throw error;
    } finally {
      this.underWay.delete(count);
    }
  }
}
