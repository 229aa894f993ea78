import { appendFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Keeps .intentd, which holds the ledger and the tokens, out of git. An existing .gitignore only gains a line. */
export async function ignoreDataFolder(dir: string): Promise<void> {
  const path = join(dir, '.gitignore');
  const text = await readFile(path, 'utf8').catch(() => '');
  if (/^\uFEFF?\/?\.intentd\/?\s*$/m.test(text)) return;
  await appendFile(path, `${text === '' || text.endsWith('\n') ? '' : '\n'}.intentd\n`);
}
