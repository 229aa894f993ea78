import type { Command } from 'commander';

export function registerMigrate(program: Command): void {
  program
    .command('migrate')
    .description("Bring the ledger at DATABASE_URL to this release's format, as its owner. It needs no workspace.")
    .option('--grant', 'give the database roles intentd_api and intentd_executor their rights, now and in later runs')
    .action(async ({ grant }: { grant?: boolean }) => {
      await (await import('../migrate.ts')).runMigrate(process.env.DATABASE_URL, grant === true);
    });
}
