import type { Access, Connector, NoAccess } from '../connectors/connector.ts';
import { steadyNow } from '../contract/steady-time.ts';
import { saltedDigest } from '../kernel/json/digest.ts';
import type { IntentRecord } from '../kernel/record.ts';

/** The way to the provider, for one step of one intent. */
export interface Reach {
  connector: Connector;
  /** Under a broker: the digest of the account, and the time that the broker took. */
  account?: string;
  spentMs?: number;
  after?: Access['after'];
}

/** Asks the broker. That comes before the claim, so that the claim records which account its send goes to. */
export async function reachAsUser(
  shared: Connector,
  name: string,
  record: IntentRecord,
  salt: string,
): Promise<Reach | NoAccess> {
  const { id, user, tenant, agent, action, traceparent } = record.intent;
  if (user === null || !shared.forUser) return { detail: 'it is for no user', isFinal: true };
  const askedAt = steadyNow();
  const access = await shared.forUser({ user, tenant, agent, action, connector: name, receipt: id }, traceparent);
  if ('detail' in access) return access;
  const account = saltedDigest(salt, ['account', id, access.account]);
  return { ...access, account, spentMs: steadyNow() - askedAt };
}
