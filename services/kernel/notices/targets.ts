import type { Catalog, NoticeEvent } from '../catalog.ts';
import { unsettledIn } from '../phase.ts';
import type { State, Supersession } from '../record.ts';
import { isFinal, isUnderWay } from '../status.ts';

type Notice = { target: string; event: NoticeEvent };
type Update = { target: string; event: 'changed' };

/** Messages in Slack about these are kept up to date. */
export const waitsForPerson = (event: string): boolean => event === 'held' || event === 'unknown';

/** Who is to be told that a state has come about. `before` is null at admission. */
export function noticesFor({ notify }: Catalog, before: State | null, after: State): (Notice | Update)[] {
  if (notify.length === 0) return [];
  const told = noticesOfStatus(notify, before, after);
  if (!before || !outdatesMessages(before, after)) return told;
  // Any notice to Slack also updates the earlier messages.
  const untold = notify.filter(
    ({ id, on, slack }) => slack && on.some(waitsForPerson) && !told.some(({ target }) => target === id),
  );
  return [...told, ...untold.map(({ id }): Update => ({ target: id, event: 'changed' }))];
}

function outdatesMessages(before: State, after: State): boolean {
  if (before.status === after.status) return before.status === 'held' && before.decision !== after.decision;
  const mayHaveWaited = Boolean(after.decision || before.resend || unsettledIn(before.phase));
  return waitsForPerson(before.status) || (mayHaveWaited && (isFinal(after.status) || waitsForPerson(after.status)));
}

function noticesOfStatus(notify: Catalog['notify'], before: State | null, after: State): Notice[] {
  const { status } = after;
  if (status === before?.status || isUnderWay(status)) return [];
  // An overturned receipt was told wrong before, so every target hears of it, whatever it asked for.
  if (after.overturned || before?.overturned) {
    return notify.map(({ id }) => ({ target: id, event: status === 'succeeded' ? 'overturned' : status }));
  }
  return notify.filter(({ on }) => on.includes(status)).map(({ id }) => ({ target: id, event: status }));
}

/** An order that is not known needs a person, so those who hear of `unknown` hear of that too. */
export function noticesOfSupersession({ notify }: Catalog, { kind }: Supersession): Notice[] {
  return notify
    .filter(({ on }) => on.includes('superseded') || (kind === 'unordered' && on.includes('unknown')))
    .map(({ id }) => ({ target: id, event: 'superseded' }));
}
