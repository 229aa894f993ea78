import type { Receipt } from '../../contract/receipt.ts';
import type { Catalog } from '../../kernel/catalog.ts';
import { toReceipt } from '../../kernel/receipt.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { scanRecords } from '../../ledger/queries/scan.ts';
import { readRecords } from '../../ledger/records.ts';

/** The recorded intents, as receipts: those are all that the API shows, and all that a backtest needs. */
export interface Past {
  source: 'ledger' | 'api';
  /** Null: all tenants. */
  tenant: string | null;
  /** Oldest first. */
  pages(): AsyncIterable<Receipt[]>;
  receipt(id: string): Promise<Receipt | undefined>;
}

export function pastInLedger(ledger: Ledger, catalog: Catalog): Past {
  return {
    source: 'ledger',
    tenant: null,
    async *pages() {
      for await (const records of scanRecords(ledger)) yield records.map((record) => toReceipt(record, catalog));
    },
    async receipt(id) {
      const record = (await readRecords(ledger, [id])).get(id);
      return record && toReceipt(record, catalog);
    },
  };
}
