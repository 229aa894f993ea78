import { allowing, type NewAction } from '../../authoring/add-actions.ts';
import { comment, yaml } from '../../authoring/import/action-file.ts';
import { paramsOfTool } from '../../authoring/import/schema.ts';
import { toolDefaults } from '../../authoring/import/tool-defaults.ts';
import { isJsonObject, type JsonObject } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import { objectAt } from '../../contract/objects.ts';
import { observedAction } from '../../contract/observed.ts';
import { classOfTool } from '../../contract/tool-class.ts';
import { agentGroup } from '../../contract/wraps/host.ts';
import { shapeOfSchema } from '../../workspace/cel/shape.ts';
import { compileParams } from '../../workspace/params/compile.ts';
import { SchemaTree } from '../../workspace/params/tree.ts';

const anyParams = { type: 'object', additionalProperties: true };

/** So that intentd refuses no call that the tool's own schema allows, and changes none. */
function loosen(params: JsonObject): void {
  for (const node of new SchemaTree(params).paths.keys()) {
    delete node.format;
    if (node === params || 'properties' in node) node.additionalProperties ??= true;
  }
  // A tool's own `_intent` is then one of the other members.
  if (isJsonObject(params.properties)) delete params.properties._intent;
}

/** The tool's schema as an action's params. One that cannot be loaded is left to the server to check. */
export function paramsOf(definition: JsonObject, notes: string[] = []): JsonObject {
  try {
    const params = paramsOfTool(objectAt(definition, 'inputSchema'), notes, { verbatim: true });
    loosen(params);
    const compiled = compileParams(params);
    if (!compiled.ok) throw new Error(compiled.errors[0]?.message);
    if (shapeOfSchema(params).fields.has('_intent')) throw new Error('It has a param named _intent.');
    return params;
  } catch (error) {
    notes.push(`Its schema did not load, so only the server checks the params: ${causeOf(error)}`);
    return anyParams;
  }
}

export const descriptionOf = ({ description }: JsonObject): string =>
  typeof description === 'string' ? description : '';

const everyWrap = { groups: [agentGroup] };

/** Stands above `class`. */
export const classAdvice = [
  'The same call again, once the first was answered: "ordinary" runs it, and "outward" asks the model first.',
  "This is a guess from the tool's name. Write outward if the tool sends, pays or creates.",
];

export function actionOfTool(action: string, connector: string, name: string, definition: JsonObject): NewAction {
  const notes = [`Written by intentd wrap for the tool ${name}, and yours to edit.`];
  const { kind, members, execute } = toolDefaults(objectAt(definition, 'annotations'));
  const params = paramsOf(definition, notes);
  const text = [
    comment(notes),
    yaml({ action, description: descriptionOf(definition), key: members.key }),
    kind === 'write' ? comment(classAdvice) + yaml({ class: classOfTool(name, definition.inputSchema) }) : '',
    yaml({ verbatim: true, params, execute: { connector, ...execute } }),
  ].join('');
  return { action, text, policy: allowing(action, everyWrap) };
}

/** Arguments and results hold secrets. */
export const retainDefault = '7d';
export const observingConnector = { name: 'observed', entry: { type: 'caller', retain: retainDefault } };
/** A wrap renews its grant while the call runs. A short one lets the call of a killed wrap be known as lost soon. */
export const serverConnector = { type: 'caller', timeout: '3s', retain: retainDefault };

export function observingAction(connector: string): NewAction {
  const entry = {
    action: observedAction,
    description: 'A call that intentd wrap --observe let through.',
    key: 'none',
    observe: true,
    verbatim: true,
    params: { type: 'object', properties: { action: { type: 'string' }, params: {} }, required: ['action', 'params'] },
    execute: { connector },
  };
  const policy = allowing(
    observedAction,
    everyWrap,
    'Who may record calls. No other kind of rule applies to this action.',
  );
  return { action: observedAction, text: yaml(entry), policy };
}
