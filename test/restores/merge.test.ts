import { expect, test } from 'vitest';
import { merge } from '../../services/features/restore/kernel/merge.ts';

const state = (status, updated, sentAt = 0, more = {}) => ({
  status,
  updated_at: new Date(updated).toISOString(),
  attempts: sentAt ? [{ kind: 'send', startedAt: sentAt }] : [],
  ...more,
});
const undone = { supersession: { kind: 'undone' } };

test.each([
  ['what ran in the gap', state('queued', 1), state('succeeded', 2, 2), true, 'take'],
  ['a cancel in the gap', state('queued', 9), state('canceled', 2), true, 'take'],
  ['a success whose event the copy lacks', state('queued', 1), state('succeeded', 2, 2), false, 'take'],
  ['a success that the ledger has since expired', state('expired', 9), state('succeeded', 2, 2), true, 'take'],
  ['doubt that the ledger has since canceled', state('canceled', 9), state('unknown', 2, 2), true, 'take'],
  ['an undo in the gap', state('succeeded', 1, 1), state('succeeded', 1, 1, undone), true, 'link'],
  ['an older view of a success', state('succeeded', 3, 2), state('running', 2, 2), true, 'keep'],
  ['a second run', state('unknown', 9), state('queued', 2), false, 'keep'],
  ['doubt that a recovery has added', state('unknown', 9), state('queued', 2), true, 'keep'],
  ['a cancel since the restore', state('canceled', 9), state('queued', 2), true, 'keep'],
])('%s', (_name, ledger, copy, isNews, wanted) => {
  expect(merge(ledger, copy, isNews)).toEqual({ do: wanted, wasSentAgain: false });
});

test('a send that the restored ledger made by itself is reported, and never called "no effect"', () => {
  const own = state('running', 9, 9);
  expect(merge(own, state('canceled', 2), true)).toEqual({ do: 'keep', wasSentAgain: true });
  expect(merge(own, state('succeeded', 2, 2), true)).toEqual({ do: 'take', wasSentAgain: true });
});
