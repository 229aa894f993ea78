import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { report } from './report.ts';
import { runChaos } from './run.ts';

const wholeNumber = (least: number) => (text: string) => {
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number of ${least} or more.`);
};

const { seed, intents, faults, queue } = new Command('npm run chaos --')
  .description('Runs real processes under faults, and holds every receipt against what the providers did.')
  .addOption(
    new Option('--seed <n>', 'picks the intents and the faults')
      .argParser(wholeNumber(0))
      .default(randomInt(1e6), 'random'),
  )
  .option('--intents <n>', 'different intents, over all backends', wholeNumber(2), 5000)
  .option('--faults <n>', 'process and network faults, over all backends', wholeNumber(0), 30)
  .addOption(new Option('--queue <backend>', "BullMQ's backend").choices(['redis', 'postgres', 'both']).default('both'))
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse()
  .opts();

// An exit, unlike death by a signal, ends the processes that the run started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

const backends = queue === 'both' ? ['redis', 'postgres'] : [queue];
const again = `npm run chaos -- --seed ${seed} --intents ${intents} --faults ${faults} --queue ${queue}`;
console.log(`Seed ${seed}`);
const runs = [];
for (const [n, backend] of backends.entries()) {
  const share = (total: number) => Math.floor((total + n) / backends.length);
  console.log(`\nBullMQ on ${backend}`);
  runs.push(await runChaos({ backend, seed, intents: share(intents), faults: share(faults), say: console.log }));
}

const { text, isClean } = report(runs);
process.stdout.write(`\n${text}\n\n${isClean ? 'Passed' : 'FAILED'}: ${again}\n`, () => process.exit(isClean ? 0 : 1));
