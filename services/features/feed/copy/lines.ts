import type { FileHandle } from 'node:fs/promises';

const chunkBytes = 1024 * 1024;
const newline = 0x0a;

export interface Line {
  bytes: Buffer;
  offset: number;
}

/**
 * The lines of a file that have their newline, some at a time. Each comes from a single read, so that one which a follower
 * is erasing meanwhile is seen in one of its steps.
 */
export async function* linesOf(file: FileHandle, from = 0, to = Number.POSITIVE_INFINITY): AsyncGenerator<Line[]> {
  for (let offset = from, size = chunkBytes; offset < to; ) {
    const wanted = Math.min(size, to - offset);
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(wanted), 0, wanted, offset);
    const chunk = buffer.subarray(0, bytesRead);
    const lines: Line[] = [];
    let start = 0;
    for (let end = chunk.indexOf(newline); end !== -1; end = chunk.indexOf(newline, start)) {
      lines.push({ bytes: chunk.subarray(start, end), offset: offset + start });
      start = end + 1;
    }
    if (lines.length > 0) yield lines;
    else if (bytesRead < size) return;
    size = lines.length > 0 ? chunkBytes : 2 * size;
    offset += start;
  }
}
