import { closeSync, fstatSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';

const displacedWords = 'was moved or deleted while it was in use';

export const tellsOfDisplacement = (text: string): boolean => text.includes(displacedWords);

export const displacedLedger = (dataDir: string): string =>
  `The ledger in ${dataDir} ${displacedWords}, so nothing more is sent. ` +
  'Stop the intentd service or close the MCP clients that were using it, and then start them again.';

/** Tells whether the embedded ledger in a data folder is still the one that was first seen there. */
export class LedgerPlace {
  /** Postgres writes this file once. */
  readonly #path: string;
  /** Kept open, so that no new file can get its inode. */
  #first: { descriptor: number; dev: bigint; ino: bigint } | undefined;

  constructor(dataDir: string) {
    this.#path = join(dataDir, 'ledger', 'PG_VERSION');
    this.isDisplaced();
  }

  get hasSeenLedger(): boolean {
    return this.#first !== undefined;
  }

  /** False as long as no ledger has been seen. */
  isDisplaced(): boolean {
    try {
      if (!this.#first) {
        const descriptor = openSync(this.#path, 'r');
        this.#first = { descriptor, ...fstatSync(descriptor, { bigint: true }) };
      }
      const { dev, ino } = statSync(this.#path, { bigint: true });
      return dev !== this.#first.dev || ino !== this.#first.ino;
    } catch {
      return this.hasSeenLedger;
    }
  }

  close(): void {
    if (this.#first) closeSync(this.#first.descriptor);
    this.#first = undefined;
  }
}
