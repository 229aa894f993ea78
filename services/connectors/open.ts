import type { ConnectorSpec } from '../kernel/catalog.ts';
import type { Connector } from './connector.ts';

type Opener = { open(spec: ConnectorSpec): Connector | Promise<Connector> };

/** Imported on first use, so that a workspace pays only for the libraries it needs. */
const openers: Partial<Record<ConnectorSpec['type'], () => Promise<Opener>>> = {
  http: () => import('./http/connector.ts'),
  webhook: () => import('./webhook.ts'),
};

/** Contacts nobody. It rejects when a setting cannot be used, with a message that quotes no secret. */
export async function openConnector(spec: ConnectorSpec): Promise<Connector> {
  const opener = await openers[spec.type]?.();
  if (opener === undefined) throw new Error(`Connector ${spec.name}: the type ${spec.type} is not built.`);
  return opener.open(spec);
}
