import { Fault } from '../contract/fault.ts';
import type { DeclareRequest } from '../contract/grant.ts';
import type { LoadError } from '../contract/operations.ts';
import { addActions, allowing, type NewAction } from './add-actions.ts';
import { comment, yaml } from './import/action-file.ts';
import { paramsOfTool } from './import/schema.ts';

const connector = { name: 'caller', entry: { type: 'caller' } };

function newAction(action: string, agent: string, declared: DeclareRequest): NewAction {
  const { key, description, cosmetic, idempotent } = declared;
  const notes = ["Written from a guard's first call, and never rewritten. Edit it when the function's params change."];
  const params = paramsOfTool(declared.params, notes);
  const entry = {
    action,
    description: description || undefined,
    key,
    cosmetic: cosmetic?.length ? cosmetic : undefined,
    params,
    execute: { connector: connector.name, idempotent: idempotent || undefined },
  };
  return { action, text: comment(notes) + yaml(entry), policy: allowing(action, { agents: [agent] }) };
}

/** Writes the action that a guard declares, and a rule that allows it to its agent. Gives what stood in the way. */
export async function writeDeclared(
  dir: string,
  { action, agent, declared }: { action: string; agent: string; declared: DeclareRequest },
  takeUp: () => Promise<LoadError[]>,
): Promise<string[]> {
  try {
    const { errors } = await addActions(dir, { connector, actions: [newAction(action, agent, declared)], takeUp });
    return errors.map(({ file, message }) => `${file}: ${message}`);
  } catch (error) {
    if (error instanceof Fault) return [error.message];
    throw error;
  }
}
