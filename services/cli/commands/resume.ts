import type { Command } from 'commander';
import { print, printJson } from '../output.ts';
import { dataOf, type JsonOption, withClient } from '../remote/connect.ts';
import { pauseTable } from '../remote/views.ts';

export function registerResume(program: Command): void {
  program
    .command('resume')
    .description('lift a pause')
    .argument('<id>', 'as `intentd pause` lists it')
    .option('--json', 'print JSON')
    .action((id: string, options: JsonOption) =>
      withClient(async (client) => {
        dataOf(await client.resume(id), options);
        // Pauses overlap, so lifting one does not always start the sending again.
        const remaining = dataOf(await client.pauses(), options).data;
        if (options.json) return printJson({ lifted: id, remaining });
        print(
          `Lifted ${id}. ${remaining.length > 0 ? `Still paused:\n${pauseTable(remaining)}` : 'Nothing is paused.'}`,
        );
      }),
    );
}
