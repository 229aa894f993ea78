import type { Family } from '../../api/metrics/family.ts';

/** The variable in which the primary process gives a worker its index. */
export const indexVariable = 'INTENTD_WORKER_INDEX';

export type FromWorker =
  | { is: 'serving'; fields: object }
  | { is: 'scraped'; n: number; tenant: string | null }
  | { is: 'counted'; n: number; families: Family[] };

export type FromPrimary =
  { is: 'count'; n: number; tenant: string | null } | { is: 'all'; n: number; families: Family[] };
