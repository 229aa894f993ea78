import { Hono } from 'hono';
import { problem } from '../contract/problem.ts';
import type { Api, App, Env, Vitals } from './context.ts';
import { refuse } from './reply.ts';
import { problemOf, type Route, register } from './route.ts';
import { serveConsole } from './routes/console.ts';
import { decisionRoutes } from './routes/decisions.ts';
import { declarationRoutes } from './routes/declarations.ts';
import { discoveryRoutes } from './routes/discovery.ts';
import { erasureRoutes } from './routes/erasure.ts';
import { grantRoutes } from './routes/grants.ts';
import { intentRoutes } from './routes/intents.ts';
import { lookupRoutes } from './routes/lookups.ts';
import { metricsRoutes } from './routes/metrics.ts';
import { overviewRoutes } from './routes/overview.ts';
import { pauseRoutes } from './routes/pauses.ts';
import { proofRoutes } from './routes/proofs.ts';
import { receiptRoutes } from './routes/receipts.ts';
import { healthRoutes, statusRoutes } from './routes/status.ts';
import { undoRoutes } from './routes/undo.ts';

function baseRoutes(vitals: Vitals): Route[] {
  return [...healthRoutes(vitals), ...metricsRoutes(vitals)];
}

/** The table of routes, with those that features add. Registration, the check of roles and /openapi.json all read it. */
export function apiRoutes(api: Api, added: readonly Route[]): Route[] {
  const routes: Route[] = [
    ...intentRoutes(api),
    ...grantRoutes(api),
    ...declarationRoutes(api),
    ...receiptRoutes(api),
    ...proofRoutes(api),
    ...decisionRoutes(api),
    ...lookupRoutes(api),
    ...undoRoutes(api),
    ...erasureRoutes(api),
    ...pauseRoutes(api),
    ...statusRoutes(api),
    ...overviewRoutes(api),
    ...added,
    ...baseRoutes(api),
    ...discoveryRoutes(api, () => routes),
  ];
  return routes;
}

function appWith(vitals: Vitals, routes: readonly Route[]): App {
  const app = new Hono<Env>();
  app.onError((error) => refuse(problemOf(vitals, error)));
  app.notFound(({ req }) => refuse(problem('not_found', `There is no route ${req.method} ${req.path.slice(0, 200)}.`)));
  for (const route of routes) register(app, vitals, route);
  return app;
}

/** Health and metrics, which are all that a process with only the executor's role serves. */
export function createBaseApp(vitals: Vitals): App {
  return appWith(vitals, baseRoutes(vitals));
}

export function createApp(api: Api, added: readonly Route[]): App {
  const app = appWith(api, apiRoutes(api, added));
  serveConsole(app);
  return app;
}
