import type { Past } from '../../authoring/backtest/past.ts';
import type { Client } from '../../client/index.ts';
import { Fault } from '../../contract/fault.ts';
import { dataOf } from './connect.ts';
import { pageSizeMax } from './filter.ts';

export async function pastThroughApi(client: Client): Promise<Past> {
  const status = await client.status();
  if (status.problem?.code === 'forbidden') {
    throw new Fault(
      "INTENTD_TOKEN is an agent's, which sees only its own intents. Use an operator's or a viewer's.",
      2,
    );
  }
  const pageAt = async (cursor?: string) => dataOf(await client.receipts({ limit: pageSizeMax, cursor }), {});
  return {
    source: 'api',
    tenant: dataOf(status, {}).principal.tenant,
    // The API lists newest first. To hold one page at a time, walk back keeping only the cursors, then forward.
    async *pages() {
      const newest = await pageAt();
      const cursors: string[] = [];
      for (let cursor = newest.next_cursor; cursor !== null; cursor = (await pageAt(cursor)).next_cursor) {
        cursors.push(cursor);
      }
      for (const cursor of cursors.reverse()) yield (await pageAt(cursor)).data.reverse();
      yield newest.data.reverse();
    },
    receipt: async (id) => dataOf(await client.receipt(id), {}),
  };
}
