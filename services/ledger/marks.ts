import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type postgres from 'postgres';
import type { Gap } from '../kernel/record.ts';
import type { Clock } from './db/clock.ts';
import { query, type Statement, statement, transact } from './db/statement.ts';

/** A writer's latest commits. If they are in the ledger, so are all its earlier ones. */
export interface Mark {
  writer: string;
  /** More than one, since commits that were under way together can be in the log in either order. */
  counts: number[];
  at: number;
}

export type Commit = <Statements extends Statement[]>(
  ...statements: Statements
) => Promise<{ [At in keyof Statements]: Awaited<Statements[At]> }>;

export const mayHaveGoneBack = (error: unknown): boolean => (error as { code?: string })?.code === '57R01';

const mark = 'select intentd.mark($1, $2, $3::bigint[], $4)';
const gapNow = 'select intentd.gap_of(now(), null) as gap';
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
  /** The gap of which a new intent may be a retry, as last read. */
  gap: Gap | null = null;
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

  /** Like `transact`, for a commit that is acted on or promised to someone. */
  commit: Commit = (...statements) => this.run(false, statements);

  /** Like `commit`, but it fails in the restored state too. */
  admit: Commit = (...statements) => this.run(true, statements);

  /** Also makes an idle process a witness of any loss that is longer than the time between two of these. */
  async beat(hasStopped = false): Promise<void> {
    this.latest ??= this.startOver();
    const through = Math.min(this.issued + 1, ...this.underWay) - 1;
    const [, [row]] = await this.commit(
      statement(this.sql, heartbeat, this.latest.writer, through, hasStopped),
      statement<{ gap: Gap | null }>(this.sql, gapNow),
    );
    this.gap = row?.gap ?? null;
  }

  async refreshGap(): Promise<void> {
    this.gap = (await query<{ gap: Gap | null }>(this.sql, gapNow))[0]?.gap ?? null;
  }

  /** Once the loss of its commits is on record, it goes on as a new writer. */
  startOver(): Mark {
    this.latest = { writer: randomUUID(), counts: [], at: this.clock.now() };
    return this.latest;
  }

  private async run<Statements extends Statement[]>(admits: boolean, statements: Statements) {
    const { sql, latest: before } = this;
    if (!before) return transact(sql, ...statements);
    const count = ++this.issued;
    this.underWay.add(count);
    try {
      const marking = statement(sql, mark, before.writer, count, `{${before.counts}}`, admits);
      const [, ...results] = await transact(sql, marking, ...statements);
      if (this.latest?.writer === before.writer) {
        const others = this.latest.counts.filter((other) => !before.counts.includes(other));
        this.latest = { writer: before.writer, counts: [...others, count], at: this.clock.now() };
        this.emit('moved', this.latest);
      }
      return results as unknown as { [At in keyof Statements]: Awaited<Statements[At]> };
    } catch (error) {
      if (mayHaveGoneBack(error)) this.emit('refused');
      throw error;
    } finally {
      this.underWay.delete(count);
    }
  }
}
