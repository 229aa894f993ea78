import { spawn } from 'node:child_process';

export function openInBrowser(link: string): void {
  const browser = process.env.BROWSER || (process.platform === 'darwin' ? 'open' : 'xdg-open');
  spawn(browser, [link], { stdio: 'ignore', detached: true })
    // Without a browser, the link is there to be copied.
    .on('error', () => {})
    .unref();
}
