import { randomUUID } from 'node:crypto';
import type { Connector } from '../../connectors/connector.ts';
import { Fault } from '../../contract/fault.ts';
import { isJsonObject, type Json } from '../../contract/json.ts';
import type { Action, Needs } from '../../kernel/catalog.ts';
import { didYouMean } from '../../kernel/text/suggest.ts';
import { formatLoadError, loadWorkspace } from '../../workspace/load.ts';
import type { Sample } from './run.ts';

const agent = { id: 'probe', groups: [], tenant: 'default' };

export async function actionToProbe(dir: string, name: string): Promise<Action> {
  const loaded = await loadWorkspace(dir, { env: process.env, secrets: 'connectors' });
  if (!loaded.ok) throw new Fault(loaded.errors.map(formatLoadError).join('\n'));
  const { actions } = loaded.catalog;
  const action = actions.get(name);
  if (!action) throw new Fault(`There is no action "${name}".${didYouMean(name, [...actions.keys()])}`, 2);
  const { connector } = action.execution;
  if (connector.type === 'caller') {
    throw new Fault(`${name} runs in its caller, so intentd has no provider to probe. Test the function itself.`, 2);
  }
  if (connector.type === 'stripe' && connector.brokered) {
    throw new Fault(`A broker may give "${connector.name}" a live Stripe key. Probe with a test key as secret_key.`, 2);
  }
  if (connector.type === 'stripe' && /^[a-z]+_live_/.test(`${connector.settings?.secret_key}`)) {
    throw new Fault(`The connector "${connector.name}" has a live Stripe key. Probe with a test key.`, 2);
  }
  return action;
}

/** Under a broker, the connector for the sample's user. */
export async function connectorFor({ action, scope }: Sample, shared: Connector): Promise<Connector> {
  const { name: connector } = action.execution.connector;
  const asked = {
    user: scope.user ?? '',
    tenant: agent.tenant,
    agent: agent.id,
    action: action.name,
    connector,
    receipt: null,
  };
  const access = await shared.forUser?.(asked, null);
  if (access && 'detail' in access) throw new Fault(`Nothing was sent: ${access.detail}.`);
  return access?.connector ?? shared;
}

/** Under a random `ref`, which no intent will ever have. */
export function sampleOf(action: Action, given: Json, givenNeeds: Json, user: string | null = null): Sample {
  if (user === null && action.execution.connector.brokered) {
    throw new Fault(`${action.name} runs under its user's credential. Give --user, with a test account.`, 2);
  }
  const { params, errors } = action.prepare(given);
  if (errors.length > 0) {
    const faults = errors.map(({ pointer, detail }) => `  ${pointer}: ${detail}`);
    throw new Fault([`The sample does not fit ${action.name}:`, ...faults].join('\n'), 2);
  }
  const needs: Needs = {};
  for (const { name } of action.needs) {
    const need = isJsonObject(givenNeeds) ? givenNeeds[name] : undefined;
    if (!isJsonObject(need)) {
      throw new Fault(`${action.name} needs "${name}". Give --needs '{"${name}": {"params": {}, "result": {}}}'.`, 2);
    }
    needs[name] = {
      agent: agent.id,
      params: isJsonObject(need.params) ? need.params : null,
      result: need.result ?? null,
    };
  }
  const scope = { params, action: action.name, agent, user, flow: 'probe', now: Date.now(), needs, ref: randomUUID() };
  const rendered = action.execution.render(scope);
  if (!rendered.ok) throw new Fault(`The request cannot be made from this sample: ${rendered.error}`, 2);
  return { action, scope, request: rendered.value };
}
