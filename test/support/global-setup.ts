import type { TestProject } from 'vitest/node';
import { buildIfStale } from '../../infra/build.mjs';
import { startPostgres } from './postgres.ts';
import { hasPostgres, reportMissingPrograms } from './programs.ts';

declare module 'vitest' {
  interface ProvidedContext {
    postgresUrl: string | undefined;
  }
}

export default async function setup(project: TestProject) {
  reportMissingPrograms();
  // No test crashes the shared cluster, so it need not wait for the disk.
  const [server] = await Promise.all([hasPostgres ? startPostgres({ fsync: false }) : undefined, buildIfStale()]);
  project.provide('postgresUrl', server?.url);
  return async () => {
    await server?.stop();
    // Again, beside the summary, where people look.
    reportMissingPrograms();
  };
}
