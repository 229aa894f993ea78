import type { Receipt } from '../../contract/receipt.ts';
import { fill, h } from '../dom.ts';
import { messageOf, problemIn } from '../request.ts';
import { Overtaken } from './dialog.ts';
import { idItem, itemList } from './receipt-list.ts';

/**
 * For a dialog that changes several receipts, one request each. A refusal of one does not stop the others. An outage
 * does, and confirming again goes on from there.
 */
export function oneByOne(done: string, confirm: HTMLButtonElement) {
  const answered = new Map<string, string | null>();
  return async (receipts: Receipt[], change: (receipt: Receipt) => Promise<unknown>): Promise<void> => {
    for (const receipt of receipts.filter(({ id }) => !answered.has(id))) {
      fill(confirm, `${answered.size} of ${receipts.length}…`);
      try {
        await change(receipt);
        answered.set(receipt.id, null);
      } catch (error) {
        const status = problemIn(error)?.status ?? 503;
        if (status >= 500 || status === 401) {
          fill(confirm, `Go on with ${receipts.length - answered.size}`);
          throw error;
        }
        answered.set(receipt.id, messageOf(error));
      }
    }
    const refused = [...answered].flatMap(([id, why]) => (why ? idItem(id, why) : []));
    if (refused.length === 0) return;
    const tally = `${answered.size - refused.length} of ${answered.size} ${done}`;
    fill(confirm, 'Done');
    throw new Overtaken([h('strong', `${tally}. These were left as they are:`), itemList(refused)]);
  };
}
