import type postgres from 'postgres';
import { steadyNow } from '../../contract/steady-time.ts';

// A commit becomes visible on the primary without its synchronous standby when its wait is canceled, when its backend
// is terminated, and when the primary restarts. A failover then loses it. No session can tell such a commit from any
// other, so while a standby is named every transaction, reads too, writes to the log and waits for the standby. The
// log is in order: a standby that has this transaction has everything that it saw.

/** How long "no standby is named" is believed. It is well under the query timeout, which is what cancels a wait. */
const recheckMs = 1000;

/**
 * A transaction that wrote nothing does not wait, so this writes an empty message, which takes no lock and needs no
 * right. `local` and `remote_write` would not wait for the standby's disk, and `client_min_messages` could hide the
 * warning of a canceled wait.
 */
export const waitForStandby = `
  select
    case when current_setting('synchronous_commit') not in ('on', 'remote_apply')
      then set_config('synchronous_commit', 'on', true) end,
    case when current_setting('synchronous_standby_names') <> '' and not pg_is_in_recovery()
      then set_config('client_min_messages', 'warning', true) || pg_logical_emit_message(true, 'intentd', '') is not null
      else false end as has_standby,
    pg_is_in_recovery() as is_standby`;

export const standbyError = (): Error =>
  Object.assign(new Error('The database is a standby, which has not been promoted'), { code: '25006' });

/** What one pool knows of its server's synchronous standby. */
export class StandbyGuard {
  #noStandbyUntil = 0;
  #canceledWaits = 0;

  /** With `needsPrimary`, whatever a standby answers is refused: it may be behind what agents have been told. */
  constructor(private readonly needsPrimary: boolean) {}

  /** Whether a transaction that starts now must include `waitForStandby`. */
  get isNeeded(): boolean {
    return steadyNow() >= this.#noStandbyUntil;
  }

  /** Postgres reports a commit whose wait was canceled as a success, with only this warning. Its text is translated. */
  onNotice({ routine }: postgres.Notice): void {
    if (routine !== 'SyncRepWaitForLSN') return;
    this.#canceledWaits++;
    this.recheck();
  }

  /** For a lost connection, since the next may reach another server. */
  recheck(): void {
    this.#noStandbyUntil = 0;
  }

  /** Takes the row of `waitForStandby`. */
  heard({ has_standby, is_standby }: { has_standby: boolean; is_standby: boolean }, askedAt: number): void {
    this.#noStandbyUntil = has_standby || is_standby ? 0 : askedAt + recheckMs;
    if (is_standby && this.needsPrimary) throw standbyError();
  }

  /** A warning does not say whose wait was canceled, so it fails every transaction that is in flight on the pool. */
  async confirm<Result>(transaction: PromiseLike<Result>): Promise<Result> {
    const before = this.#canceledWaits;
    const result = await transaction;
    if (this.#canceledWaits === before) return result;
    throw Object.assign(new Error('The synchronous standby did not confirm a commit'), { code: 'STANDBY_UNCONFIRMED' });
  }
}

/** The embedded database has no standby, and no guard. */
export const standbyGuards = new WeakMap<postgres.Sql, StandbyGuard>();
