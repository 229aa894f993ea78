import type { Command } from 'commander';
import { Fault } from '../../contract/fault.ts';
import { isJsonObject } from '../../contract/objects.ts';
import { plain } from '../../contract/plain.ts';
import { dataOf, type JsonOption, withClient } from '../remote/connect.ts';
import { notBlank, wholeNumber } from '../remote/filter.ts';
import { reportSubmitted } from '../remote/submitted.ts';

interface Options extends JsonOption {
  user?: string;
  flow?: string;
  reason?: string;
  expiresAt?: string;
  retryOf?: string;
  repeatOf?: string;
  wait: number;
  dryRun?: boolean;
}

export async function paramsOf(words: readonly string[]): Promise<object> {
  const [first = ''] = words;
  if (words.length === 1 && /^(\s*[{[]|@|-$)/.test(first)) {
    const { readJsonArgument } = await import('../remote/json-argument.ts');
    const params = await readJsonArgument(first, 'the params');
    if (isJsonObject(params)) return params;
    throw new Fault('The params must be a JSON object.', 2);
  }
  // Values stay strings: the service converts them by the action's schema, so "007" is never taken for 7.
  const params = new Map<string, string>();
  for (const word of words) {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
    if (!name) throw new Fault(`"${plain(word)}" is not name=value. Give such pairs, or one JSON object.`, 2);
    if (params.has(name)) throw new Fault(`"${plain(name)}" is given twice.`, 2);
    params.set(name, value);
  }
  return Object.fromEntries(params);
}

export function registerSubmit(program: Command): void {
  program
    .command('submit')
    .description('send an intent, as an agent, and print its receipt')
    .argument('<action>', 'such as payments.charge')
    .argument('[params...]', 'name=value pairs, or one JSON object, @file, or - for stdin')
    .option('--user <user>', 'for whom the agent acts', notBlank)
    .option('--flow <flow>', "ties one task's intents together")
    .option('--reason <text>', 'for reviewers and the trail')
    .option('--expires-at <time>', 'give up on it at this time')
    .option('--retry-of <id>', 'the receipt, ended with no effect, to try anew')
    .option('--repeat-of <id>', 'the succeeded receipt whose effect is wanted once more, or that `next` names')
    .option('--wait <seconds>', 'how long to wait for its end', wholeNumber(0, 60), 30)
    .option('--dry-run', 'print what would happen, and start nothing')
    .option('--json', 'print JSON')
    .action((action: string, words: string[], options: Options) =>
      withClient(async (client) => {
        const { user, flow, reason, expiresAt: expires_at, retryOf: retry_of, repeatOf: repeat_of, wait } = options;
        const intent = { action, params: await paramsOf(words), user, flow, reason, expires_at, retry_of, repeat_of };
        const answer = options.dryRun
          ? dataOf(await client.dryRun(intent), options)
          : dataOf(await client.submit(intent, { wait }), options);
        reportSubmitted(answer, options);
      }),
    );
}
