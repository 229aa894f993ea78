import type { HttpBindings } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import type { DeclareRequest } from '../contract/grant.ts';
import type { ServiceStatus } from '../contract/operations.ts';
import type { Sealer } from '../features/feed/ledger/sealer.ts';
import type { PlanWaiters } from '../features/plans/ledger/waiters.ts';
import type { Verifier } from '../features/sign-in/verifier.ts';
import type { Catalog, Principal } from '../kernel/catalog.ts';
import type { IntentRecord } from '../kernel/record.ts';
import type { Admit } from '../ledger/admission/admit.ts';
import type { DuplicateRecorder } from '../ledger/admission/duplicates.ts';
import type { WriteChange } from '../ledger/execution/change.ts';
import type { Waiters } from '../ledger/execution/waiters.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { SigningKey } from '../ledger/signing-keys.ts';
import type { Grants } from './grants.ts';
import type { Metrics } from './metrics/metrics.ts';
import type { Family } from './metrics/scrape.ts';

/** What the health, status and metrics routes need. Every process has it, whatever its role. */
export interface Vitals {
  ledger: Ledger;
  /** The same ledger, on the connections for lists and reports. */
  reader: Ledger;
  /** The workspace in force. */
  catalog(): Catalog;
  status(): Pick<ServiceStatus, 'policy' | 'loaded_at' | 'load_error' | 'counting' | 'version' | 'storage'>;
  isDraining(): boolean;
  queueIsReachable(): boolean;
  metrics: Metrics;
  /** Under `--workers`: what all of them have counted. */
  familiesOfWorkers?: ((tenant: string | null) => Promise<Family[]>) | undefined;
  sealer: Sealer;
  /** Loaded on first use: most workspaces have no issuer. */
  verifier(): Promise<Verifier>;
  publicUrl: string | null;
}

export interface Declared {
  action: string;
  agent: string;
  declared: DeclareRequest;
}

/** What the routes work with. */
export interface Api extends Vitals {
  admit: Admit;
  read(id: string): Promise<IntentRecord | undefined>;
  write: WriteChange;
  grants: Grants;
  waiters: Waiters;
  /** `nudge` tells the plan runner that a plan is due, so that it need not wait for its next poll. */
  plans: { waiters: PlanWaiters; nudge(): void };
  duplicates: DuplicateRecorder;
  signingKey: SigningKey;
  /** Only under `dev`: writes the action and puts it in force, or says what stood in the way. */
  declare?: ((declared: Declared) => Promise<string[]>) | undefined;
}

/** The catalog is fixed when the token is checked, so a reload cannot change the workspace during a request. */
export interface Caller {
  principal: Principal;
  catalog: Catalog;
}

export type Env = { Bindings: HttpBindings };
export type App = Hono<Env>;
export type Call = Context<Env>;
