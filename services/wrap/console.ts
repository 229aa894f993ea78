import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Address, serviceFolder } from '../contract/wraps/host.ts';
import { openInBrowser } from './browser.ts';
import { HostClient } from './service/host-client.ts';

/** Opens the console in a browser, signed in as the operator. The service stays up as long as this process does. */
export async function openConsole(dir: string): Promise<Address & { link: string }> {
  const address = await new HostClient(dir).operator();
  const link = `${address.url}/console#token=${encodeURIComponent(address.token)}`;
  // Other users can read a process's arguments, so the browser is given a private file that leads to the link.
  const page = join(serviceFolder(dir), 'console.html');
  await writeFile(page, `<!doctype html><meta http-equiv="refresh" content="0;url=${link}">\n`, { mode: 0o600 });
  openInBrowser(pathToFileURL(page).href);
  return { ...address, link };
}
