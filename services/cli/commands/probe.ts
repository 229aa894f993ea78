import type { Command } from 'commander';
import { Fault } from '../../contract/fault.ts';
import type { JsonObject } from '../../contract/json.ts';
import { print, printJson, table } from '../output.ts';
import { notBlank, wholeNumber } from '../remote/filter.ts';
import { paramsOf } from './submit.ts';

interface Options {
  dir: string;
  needs: string;
  user?: string;
  wait: number;
  yes?: boolean;
  json?: boolean;
}

async function run(name: string, words: string[], options: Options): Promise<void> {
  const [{ actionToProbe, connectorFor, sampleOf }, { probe }, { openConnector }, { readJsonArgument }] =
    await Promise.all([
      import('../../authoring/probe/sample.ts'),
      import('../../authoring/probe/run.ts'),
      import('../../connectors/open.ts'),
      import('../remote/json-argument.ts'),
    ]);
  const action = await actionToProbe(options.dir, name);
  const needs = await readJsonArgument(options.needs, '--needs');
  const sample = sampleOf(action, (await paramsOf(words)) as JsonObject, needs, options.user);
  const spec = action.execution.connector;
  if (!options.yes) {
    printJson(sample.request);
    const times = spec.keyWindowMs === null ? 'once' : 'twice';
    const warning = `A probe sends this to "${spec.name}" ${times}, for real and past every policy.`;
    throw new Fault(`Nothing was sent. ${warning} Point it at a test account, then add --yes.`, 2);
  }

  const connector = await openConnector(spec).catch((error: Error) => {
    throw new Fault(error.message);
  });
  const checks = await connectorFor(sample, connector)
    .then((reached) => probe(reached, sample, options.wait * 1000))
    .finally(() => connector.close());
  const rows = Object.entries(checks).map(([check, { result, detail }]) => [check, result, detail]);
  if (options.json) printJson({ action: name, guarantee: action.guarantee, ref: sample.scope.ref, checks });
  else print(`${name} (${action.guarantee}), ref ${sample.scope.ref}\n${table(['check', 'result', 'detail'], rows)}`);
  if (rows.some(([, result]) => result === 'fault')) throw new Fault('The provider does not do as the workspace says.');
}

export function registerProbe(program: Command): void {
  program
    .command('probe')
    .description("send a sample to a provider's test account, and check the request, the key and the lookup")
    .argument('<action>', 'such as payments.charge')
    .argument('[params...]', 'name=value pairs, or one JSON object, @file, or - for stdin')
    .option('--yes', 'really send it; without this, print the request and stop')
    .option('--needs <json>', "the params and result of each of the action's needs, by name", '{}')
    .option('--user <user>', 'for whom it is sent; under a broker, with their credential', notBlank)
    .option('--wait <seconds>', 'how long the lookup may take to find the effect', wholeNumber(0, 3600), 10)
    .option('--json', 'print JSON')
    .action(run);
}
