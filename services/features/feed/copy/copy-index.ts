import { constants, type FileHandle, open } from 'node:fs/promises';
import type { Mark } from './checker.ts';
import { linesOf } from './lines.ts';

/** A stretch of the copy, whose erasures have all been applied. */
export interface Block {
  from: number;
  /** Where it ends. */
  mark: Mark;
  /** Its last bytes, which are a signature's. They tie the index to its copy. */
  tail: string;
  /** The `periodOf` each receipt that has content in it. */
  periods: string[];
}

/** A receipt's id starts with its time. This much of it names about four seconds. */
export const periodOf = (receipt: string): string => receipt.slice(5, 14);

/** Spares a follower from reading the whole copy when it starts or erases. It is made again if it is lost or damaged. */
export class CopyIndex {
  private bytes = 0;

  private constructor(private readonly file: FileHandle) {}

  /** Keeps the blocks up to the first that is torn or does not fit the copy, and gives the last of them. */
  static async open(path: string, fits: (block: Block) => Promise<boolean>): Promise<[CopyIndex, Block | undefined]> {
    const index = new CopyIndex(await open(path, constants.O_RDWR | constants.O_CREAT, 0o600));
    let last: Block | undefined;
    for await (const { block, end } of index.read()) {
      if (block.from !== (last?.mark.offset ?? 0) || !(await fits(block))) break;
      [last, index.bytes] = [block, end];
    }
    await index.file.truncate(index.bytes);
    return [index, last];
  }

  async *read(): AsyncGenerator<{ block: Block; end: number }> {
    for await (const lines of linesOf(this.file)) {
      for (const { bytes, offset } of lines) {
        let block: Block;
        try {
          block = JSON.parse(bytes.toString());
        } catch {
          return;
        }
        yield { block, end: offset + bytes.length + 1 };
      }
    }
  }

  async add(block: Block): Promise<void> {
    this.bytes += await writeAll(this.file, `${JSON.stringify(block)}\n`, this.bytes);
  }

  close(): Promise<void> {
    return this.file.close();
  }
}

/** A write may be short, as on a disk that is nearly full. */
export async function writeAll(file: FileHandle, text: string, offset: number): Promise<number> {
  const bytes = Buffer.from(text);
  for (let done = 0; done < bytes.length; ) {
    done += (await file.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
  }
  return bytes.length;
}
