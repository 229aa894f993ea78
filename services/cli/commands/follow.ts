import type { Command } from 'commander';
import { print, warn } from '../output.ts';
import { withTransport } from '../remote/connect.ts';

export function registerFollow(program: Command): void {
  program
    .command('follow')
    .description('keep a signed copy of the event feed, from which "recover" can put back what a restore lost')
    .requiredOption('--out <copy>', 'the file; it is made if it is not there')
    .option('--once', 'stop at the end of the feed')
    .action(async ({ out, once }: { out: string; once?: boolean }) => {
      const { follow } = await import('../../features/feed/copy/follow.ts');
      const stop = new AbortController();
      for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());
      const end = await withTransport((send) => follow(send, out, { once, signal: stop.signal, say: warn }));
      print(
        `The copy ends at position ${end.position}${end.completeAt ? `, and is complete up to ${end.completeAt}` : ''}.`,
      );
    });
}
