import type { FileHandle } from 'node:fs/promises';
import { contentName, slotName, slotOf } from '../kernel/row.ts';
import { linesOf } from './lines.ts';

const tab = 0x09;

/**
 * Overwrites the content of these receipts' rows, between two offsets. Each row's proof reaches the disk first, so
 * that a crash at any point leaves a copy that verifies. It is safe to do again.
 */
export async function eraseRows(file: FileHandle, from: number, to: number, proofs: ReadonlyMap<string, string>) {
  const contents: { offset: number; length: number }[] = [];
  for await (const lines of linesOf(file, from, to)) {
    for (const { bytes, offset } of lines) {
      const receipt = /^\{"position":\d+,"receipt":"(\w+)","type":"(?!bound")/.exec(
        bytes.toString('latin1', 0, 120),
      )?.[1];
      const proof = proofs.get(receipt ?? '');
      if (!proof) continue;
      const slot = bytes.indexOf(tab) + 1 + slotName.length;
      const start = bytes.indexOf(tab, slot) + 1 + contentName.length;
      const length = bytes.lastIndexOf('}') - start;
      if (bytes.toString('latin1', start, start + length).trimEnd() === 'null') continue;
      await file.write(slotOf(proof), offset + slot);
      contents.push({ offset: offset + start, length });
    }
  }
  if (contents.length === 0) return;
  await file.datasync();
  for (const { offset, length } of contents) await file.write('null'.padEnd(length), offset);
  await file.datasync();
}
