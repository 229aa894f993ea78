import type { z } from 'zod';
import { causeOf } from '../contract/log.ts';
import { type Problem, type ProblemCode, problem } from '../contract/problem.ts';
import type { Principal } from '../kernel/catalog.ts';
import { awaitsRecovery } from '../kernel/gap/doubt.ts';
import { isOutage } from '../ledger/db/outage.ts';
import { isContention } from '../ledger/db/statement.ts';
import { authenticate, pointToIssuers, requireRole } from './auth.ts';
import type { Caller } from './caller.ts';
import type { App, Call, Vitals } from './context.ts';
import { Refusal, refuse } from './reply.ts';
import { namingUser, userInHeader } from './user.ts';

export interface DescribedReply {
  description: string;
  body?: z.ZodType;
  /** Default application/json. */
  mediaType?: string;
  headers?: Record<string, string>;
}

/** The shapes describe the route in /openapi.json. The handler checks its own input against them, with `conform`. */
interface Description {
  /** The operationId, which generators turn into a method's name. */
  id: string;
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its parameters in braces, as in /v1/receipts/{id}. */
  path: string;
  /** The handler also gets every other method, and refuses those itself. */
  anyMethod?: true;
  tag: 'intents' | 'receipts' | 'plans' | 'operations' | 'service';
  summary: string;
  query?: z.ZodObject;
  headers?: z.ZodObject;
  body?: z.ZodType;
  bodyOptional?: true;
  replies: Record<number, DescribedReply>;
  /** Only those that do not already follow from its roles, query, body and path. */
  problems?: readonly ProblemCode[];
}

interface GuardedRoute extends Description {
  open?: false;
  /** The handler runs only for a token with one of these roles. */
  roles: readonly Principal['role'][];
  handle(call: Call, caller: Caller): Promise<Response> | Response;
}

interface OpenRoute extends Description {
  /** No token is needed. */
  open: true;
  handle(call: Call): Promise<Response> | Response;
}

/** All that there is to say about one route. */
export type Route = GuardedRoute | OpenRoute;

export const everyRole: readonly Principal['role'][] = ['agent', 'operator', 'viewer'];

export const pathParameter = /\{(\w+)\}/g;

export const idOf = (call: Call): string => call.req.param('id') ?? '';

/** Serves the route behind its check of token and role. Whatever it throws is answered as a problem. */
export function register(app: App, vitals: Vitals, route: Route): void {
  app.on(route.anyMethod ? 'ALL' : route.method, route.path.replace(pathParameter, ':$1'), async (call) => {
    try {
      if (route.open) return await route.handle(call);
      // A route that needs no time still works if this fails.
      await vitals.ledger.clock.ready().catch(() => {});
      const found = authenticate(vitals, call);
      const caller = found instanceof Promise ? await found : found;
      requireRole(caller, route.roles);
      return await route.handle(call, namingUser(caller, userInHeader(call)));
    } catch (error) {
      return pointToIssuers(vitals, call, refuse(problemOf(vitals, error)));
    }
  });
}

/** An outage fails many requests at once, so it is logged at most this often. */
const outageLogGapMs = 5000;
let outageLoggedAt = Number.NEGATIVE_INFINITY;

/** They say that something is not there, and a ledger that waits to be recovered cannot know that. */
const absences: readonly ProblemCode[] = ['invalid_reference', 'prerequisite_missing', 'cannot_undo'];

export function problemOf({ ledger: { log, marks } }: Pick<Vitals, 'ledger'>, error: unknown): Problem {
  if (error instanceof Refusal) {
    return marks.gap?.pause && absences.includes(error.problem.code) ? awaitsRecovery() : error.problem;
  }
  if (isContention(error))
    return problem('unavailable', 'Other requests kept getting there first.', { retry_after: 1 });
  if (!isOutage(error)) {
    log.error({ cause: causeOf(error), stack: error instanceof Error ? error.stack : undefined }, 'A request failed');
    const message =
      'This may or may not have been recorded. Sending the same request again is safe. If that fails too, tell a person; do not do it another way.';
    return problem('internal_error', 'intentd has a fault. Its log says more.', { next: { do: 'retry', message } });
  }
  if (performance.now() - outageLoggedAt > outageLogGapMs) {
    outageLoggedAt = performance.now();
    log.warn({ cause: causeOf(error) }, 'The ledger is out of reach');
  }
  return problem('unavailable', 'The ledger is out of reach just now.', { retry_after: 1 });
}
