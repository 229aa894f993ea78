// The process that renews a wrap's tokens. It reads a `RenewalOrder` on stdin, and writes lines of `RenewalNews`.
import { json } from 'node:stream/consumers';
import { causeOf } from '../contract/log.ts';
import { lockFolder } from '../ledger/db/embedded/lock.ts';
import { renew } from '../wrap/oauth/renew.ts';
import type { RenewalNews, RenewalOrder } from '../wrap/oauth/renewal.ts';

// The wrap may be gone by now.
process.stdout.on('error', () => {});
const report = (news: RenewalNews, then?: () => void) => void process.stdout.write(`${JSON.stringify(news)}\n`, then);
const end = (news: RenewalNews) => report(news, () => process.exit(0));

await renew((await json(process.stdin)) as RenewalOrder, { lock: lockFolder, onLink: (link) => report({ link }) }).then(
  () => end({ isRenewed: true }),
  (error) => end({ failure: causeOf(error) }),
);
