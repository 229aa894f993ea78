import type { BucketInUse, LimitInUse } from '../../contract/overview.ts';
import { addressOf } from '../address.ts';
import { type Child, h, withShare } from '../dom.ts';
import { duration } from './time.ts';
import { briefly } from './values.ts';

const nearlyFull = 0.8;

export function limitsView(limits: LimitInUse[]): Child {
  if (limits.length === 0) return h('p.muted', 'The workspace sets no limits.');
  const items = limits.map(({ id, effect, reason, window_seconds, buckets }) => {
    const window = window_seconds === null ? 'All time' : `Rolling ${duration(window_seconds)}`;
    return h(
      'li',
      h('div.line', h('strong', id), h('small', `${window} · ${effect === 'deny' ? 'denies' : 'holds'} the excess`)),
      reason && h('p.muted', reason),
      buckets.length > 0 ? h('div.meters', buckets.map(meter)) : h('small', 'No recent intent counts against it.'),
    );
  });
  return h('ul.items', items);
}

/** Amounts are not grouped: their unit is the workspace's own, and "84,700" would not read as cents. */
function meter({ tenant, per, used, max, receipt }: BucketInUse): HTMLElement {
  const share = max === null ? 0 : used / max;
  const tone = share > 1 ? 'bad' : share >= nearlyFull ? 'warn' : 'accent';
  const names = [...(tenant === 'default' ? [] : [tenant]), ...(per ?? ['erased'])];
  return h(
    'a.meter',
    { href: addressOf(`receipts/${receipt}`) },
    briefly(names.length > 0 ? names : ['all']),
    h('span.track', withShare(h(`i.${tone}`), share)),
    h('span.amount', used, max !== null && h('span.muted', ` / ${max}`)),
  );
}
