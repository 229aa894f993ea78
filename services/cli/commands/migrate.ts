import type { Command } from 'commander';
import type { MigrateOptions } from '../../server/migrate.ts';
import { readSettings } from '../../server/settings.ts';
import { print, terminalLog } from '../output.ts';

export function registerMigrate(program: Command): void {
  program
    .command('migrate')
    .description("Bring the ledger at DATABASE_URL to this release's format, as its owner.")
    .option('--grant', 'give the database roles intentd_api and intentd_executor their rights, now and in later runs')
    .option('--from-embedded', "copy the workspace's embedded ledger into it; stop the service first")
    .action(async (options: MigrateOptions & { dir: string }) => {
      await (await import('../../server/migrate.ts')).runMigrate(
        readSettings(process.env, options.dir),
        options,
        terminalLog,
        print,
      );
    });
}
