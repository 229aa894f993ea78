import type { Receipt, ReceiptPage } from '../../contract/receipt.ts';
import type { Address } from '../address.ts';
import { fill, h } from '../dom.ts';
import { type Page, redraw, refreshPage } from '../live.ts';
import { icon } from '../parts/icons.ts';
import { type Card, inboxCard } from '../parts/inbox-card.ts';
import { heading, pager, tabs } from '../parts/layout.ts';
import { emptyState, failedState, loadingState } from '../parts/states.ts';
import type { Session } from '../session.ts';

const pageSize = 25;
const filters = { '': 'All', held: 'Held', unknown: 'Unknown' };

/**
 * Cards keep their places until the operator asks: one that slid under a finger could get another's approval.
 * So arrivals wait behind a button, and a card that has been settled stays and says so.
 */
export function inboxPage(session: Session, { status: wanted, cursor }: Address['query']): Page {
  const status = wanted === 'held' || wanted === 'unknown' ? wanted : '';
  const list = h('div.stack', loadingState());
  const catchUp = h('button.news', { hidden: true, onclick: () => arrange(true) });
  let cards = new Map<string, Card>();
  let found: ReceiptPage | undefined;

  function arrange(asked = false): void {
    if (!found) return;
    cards = new Map(found.data.map((receipt) => [receipt.id, inboxCard(session, receipt)]));
    const nothing = emptyState('check', 'Nothing needs you', 'Held and unknown intents appear here as they arise.');
    const elements = [...cards.values()].map((card) => card.element);
    redraw(list, [elements.length > 0 ? elements : nothing, pager('inbox', { status, cursor }, found.next_cursor)]);
    catchUp.hidden = true;
    if (asked) list.closest('main')?.focus({ preventScroll: true });
  }

  async function refresh(): Promise<void> {
    const isFirst = found === undefined;
    try {
      found = await session.get<ReceiptPage>('receipts', { status: status || 'held,unknown', limit: pageSize, cursor });
    } catch (error) {
      if (isFirst) redraw(list, failedState(error, refreshPage));
      throw error;
    }
    if (cards.size === 0 && (isFirst || found.data.length > 0)) return arrange();

    const listed = new Map(found.data.map((receipt) => [receipt.id, receipt]));
    const open = [...cards].filter(([, card]) => !card.latest().final);
    await Promise.all(
      open.map(async ([id, card]) => card.update(listed.get(id) ?? (await session.get<Receipt>(`receipts/${id}`)))),
    );
    const arrived = [...listed.keys()].filter((id) => !cards.has(id)).length;
    const changed = [...cards.values()].filter((card) => card.isOutdated()).length;
    catchUp.hidden = arrived + changed === 0;
    catchUp.classList.toggle('primary', arrived > 0);
    const label = arrived > 0 ? `Show ${arrived} new` : 'Tidy up';
    if (label !== catchUp.textContent) fill(catchUp, icon('repeat'), label);
  }

  const element = h(
    'div.page',
    heading('Inbox', 'Intents that wait for a person.'),
    h('div.toolbar', tabs('inbox', 'status', status, filters), catchUp),
    list,
  );
  return { title: 'Inbox', element, refresh };
}
