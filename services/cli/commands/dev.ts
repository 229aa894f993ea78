import type { Command } from 'commander';

export function registerDev(program: Command): void {
  program
    .command('dev')
    .description('Serve on loopback with the sandbox provider, and make tokens for principals that have none.')
    .action(async ({ dir }: { dir: string }) => (await import('../dev.ts')).runDev(dir, process.env));
}
