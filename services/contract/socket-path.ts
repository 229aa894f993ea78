import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';

/** macOS allows 103 bytes, Linux 107, and a longer path is cut short without an error. */
const socketPathBytesMax = 103;
/** No socket of ours has a longer name, with the slash before it. */
const nameBytesMax = 18;

/** Gives `use` a way to the folder that leaves room for the name of a socket. It may be gone afterwards. */
export async function byShortPath<T>(folder: string, use: (shortFolder: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(folder) + nameBytesMax <= socketPathBytesMax) return use(folder);
  const detour = mkdtempSync('/tmp/intentd-lock-');
  try {
    symlinkSync(folder, join(detour, 'data'));
    return await use(join(detour, 'data'));
  } finally {
    rmSync(detour, { recursive: true });
  }
}
