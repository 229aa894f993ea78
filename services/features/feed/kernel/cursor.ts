import { createCipheriv, createDecipheriv, hash } from 'node:crypto';

/** A place in one history of the feed. After a restore, the same position can hold another entry. */
export interface Place {
  position: number;
  /** When the run that holds the position was sealed. 0 at the start of the feed. */
  sealedAt: number;
}

export interface Cursors {
  write(place: Place): string;
  /** Null: this ledger did not make it. */
  read(cursor: string): Place | null;
}

/** A cursor is one enciphered block, so that it tells no tenant how busy the others are. Its last four bytes are 0. */
export function cursorsOf(ledgerSalt: string): Cursors {
  const key = hash('sha256', `cursor ${ledgerSalt}`, 'buffer');
  const cipher = createCipheriv('aes-256-ecb', key, null).setAutoPadding(false);
  const decipher = createDecipheriv('aes-256-ecb', key, null).setAutoPadding(false);
  return {
    write({ position, sealedAt }) {
      const block = Buffer.alloc(16);
      block.writeUIntBE(position, 0, 6);
      block.writeUIntBE(sealedAt, 6, 6);
      return cipher.update(block).toString('hex');
    },
    read(cursor) {
      if (!/^[0-9a-f]{32}$/.test(cursor)) return null;
      const block = decipher.update(cursor, 'hex');
      if (block.readUInt32BE(12) !== 0) return null;
      return { position: block.readUIntBE(0, 6), sealedAt: block.readUIntBE(6, 6) };
    },
  };
}
