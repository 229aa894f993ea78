import type { Receipt, Status, Trail } from '../../contract/receipt.ts';
import { addressOf } from '../address.ts';
import { type Child, h } from '../dom.ts';
import { live, type Page } from '../live.ts';
import { guaranteeBadge, statusBadge, tones } from '../parts/badges.ts';
import { awaited, verbButton, verbsFor } from '../parts/decisions.ts';
import { ask, confirmButton } from '../parts/dialog.ts';
import { doubtView, reviewsView } from '../parts/grounds.ts';
import type { IconName } from '../parts/icons.ts';
import { backTo, facts, linkTo, panel } from '../parts/layout.ts';
import { callout } from '../parts/states.ts';
import { fullTime } from '../parts/time.ts';
import { timeline } from '../parts/timeline.ts';
import { isolated, longText, paramsView, valueView } from '../parts/values.ts';
import type { Session } from '../session.ts';

const meanings: Record<Status, [IconName, string]> = {
  held: ['clock', 'Nothing has happened yet.'],
  queued: ['clock', 'Nothing has happened yet. It waits to be sent.'],
  running: ['send', 'It is under way.'],
  unknown: ['question', 'This may or may not have happened.'],
  succeeded: ['check', 'This happened.'],
  failed: ['cross', 'This did not happen.'],
  denied: ['stop', 'Policy denied this, and nothing was done.'],
  rejected: ['stop', 'A reviewer rejected this, and nothing was done.'],
  canceled: ['stop', 'This was canceled, and nothing was done.'],
  expired: ['clock', 'This expired, and nothing was done.'],
};

export function receiptPage(session: Session, id: string): Page {
  const load = () => Promise.all([session.get<Receipt>(`receipts/${id}`), session.get<Trail>(`receipts/${id}/events`)]);
  const { element, refresh } = live(load, ([receipt, trail]) => [
    h(
      'header.heading',
      h('div', h('h1', receipt.action, statusBadge(receipt.status)), h('p.mono.whole', receipt.id)),
      h(
        'div.buttons',
        receipt.final && h('button', { onclick: () => offerProof(session, id) }, 'Signed proof'),
        verbsFor(session, receipt).map((verb) => verbButton(session, verb, () => receipt)),
      ),
    ),
    meaning(receipt),
    h(
      'div.split',
      h(
        'div.stack',
        panel('Params', paramsView(receipt, session.actions)),
        panel('Timeline', timeline(trail.data)),
        receipt.result !== null && panel('Result', valueView(receipt.result)),
      ),
      h(
        'div.stack',
        receipt.decision.reviews && panel('Reviews', reviewsView(receipt)),
        panel('Details', details(receipt)),
      ),
    ),
  ]);
  return { title: 'Receipt', element: h('div.page', backTo('receipts', 'Receipts'), element), refresh };
}

function meaning(receipt: Receipt): HTMLElement {
  const { status, error, overturned } = receipt;
  const [name, sentence] = meanings[status];
  return callout(
    overturned ? 'bad' : tones[status],
    overturned ? 'alert' : name,
    h('strong', sentence, status === 'held' && ` It waits for ${awaited(receipt)}.`),
    overturned && h('p', 'It had been declared not to have happened. Check that it was not also done another way.'),
    status === 'unknown' ? doubtView(receipt) : error?.message && h('p', longText(error.message)),
  );
}

function details(receipt: Receipt): HTMLElement {
  const { agent, flow, tenant, decision } = receipt;

  const digest = (text: string | null): Child => text && h('span.mono.whole.digest', { title: text }, text);
  return facts({
    Agent: h('a', { href: addressOf('receipts', { agent }) }, agent),
    Flow: flow && h('a', { href: addressOf('receipts', { flow }) }, isolated(flow)),
    Tenant: tenant !== 'default' && tenant,
    Follows: linkTo('receipts', receipt.follows),
    'Followed by': linkTo('receipts', receipt.followed_by),
    Connector: receipt.connector,
    Guarantee: guaranteeBadge(receipt.guarantee),
    Rules: decision.rules.join(', '),
    Submitted: fullTime(receipt.created_at),
    Expires: (receipt.status === 'held' || receipt.status === 'queued') && fullTime(receipt.expires_at),
    Reference: receipt.ref && h('span.mono.whole', receipt.ref),
    Key: digest(receipt.key),
    Workspace: digest(decision.policy),
  });
}

function offerProof(session: Session, id: string): void {
  const file = `${id}.jws`;
  async function submit(): Promise<void> {
    const { jws } = await session.get<{ jws: string }>(`receipts/${id}/proof`);
    const href = URL.createObjectURL(new Blob([jws], { type: 'application/jose' }));
    h('a', { href, download: file }).click();
  }
  const content = [
    h('p', 'A signed statement of this receipt. It holds digests of the params and the result, and not their content.'),
    h(
      'p.muted',
      'Anyone can check it with ',
      h('code', 'intentd verify'),
      ' or a JOSE library, against the keys at ',
      h('code', '/.well-known/jwks.json'),
      '.',
    ),
  ];
  ask({ title: 'Signed proof', content, confirm: confirmButton('primary', 'Download'), submit });
}
