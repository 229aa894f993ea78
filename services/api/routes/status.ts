import type { ServiceStatus } from '../../contract/operations.ts';
import { problem } from '../../contract/problem.ts';
import { readBacklog } from '../../ledger/backlog.ts';
import type { App, Vitals } from '../context.ts';
import { json, refuse } from '../reply.ts';
import { guarded, problemOf } from '../route.ts';

export function healthRoutes(app: App, vitals: Vitals): void {
  app.get('/healthz', () => json({ status: 'ok' }));

  // The queue is left out: without it intents are still accepted, and still run.
  app.get('/readyz', async () => {
    if (vitals.isDraining()) return refuse(problem('unavailable', 'This process is stopping.', { retry_after: 1 }));
    return vitals.ledger.sql`select 1`.then(
      () => json({ status: 'ok' }),
      (error) => refuse(problemOf(vitals, error)),
    );
  });
}

export function statusRoutes(app: App, vitals: Vitals): void {
  app.get(
    '/v1/status',
    guarded(vitals, ['operator', 'viewer'], async (_call, { principal }) => {
      const backlog = await readBacklog(vitals.ledger, principal.tenant);
      const status: ServiceStatus = {
        ...vitals.status(),
        principal: { ...principal, groups: [...principal.groups] },
        backlog,
      };
      return json(status);
    }),
  );
}
