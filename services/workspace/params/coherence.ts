import { isJsonObject, type JsonObject } from '../../contract/json.ts';
import { type JsonType, takesType } from '../../kernel/admission/coercion.ts';
import { spellings } from '../../kernel/text/spellings.ts';
import { didYouMean } from '../../kernel/text/suggest.ts';
import { choiceLists, type Form, type Forms, typeLists } from './forms.ts';
import { keywordsByType } from './keywords.ts';
import { normalizeText, textSteps } from './normalize.ts';
import { listAt, mapAt, type SchemaError, type SchemaPath } from './tree.ts';
import { formats } from './validator.ts';

type Report = (node: JsonObject, steps: SchemaPath, message: string) => void;

/** Finds keywords that are well formed, but have no effect beside the others that describe the same value. */
export function checkCoherence(forms: Forms, uses: ReadonlyMap<JsonObject, readonly Form[]>): SchemaError[] {
  const errors = new Map<string, SchemaError>();
  const report: Report = (node, steps, message) => {
    const path = forms.tree.pathTo(node, ...steps);
    errors.set(JSON.stringify(path), { path, message });
  };
  for (const node of forms.tree.paths.keys()) {
    const used = uses.get(node) ?? [];
    checkTypes(node, used, report);
    if (used.length === 0) continue;
    checkNames(node, used, false, report);
    if ('unevaluatedItems' in node && used.some((form) => form.firm.some((part) => 'contains' in part))) {
      report(node, ['unevaluatedItems'], '"unevaluatedItems" is not enforced beside "contains". Use "items".');
    }
    for (const test of [node.if, node.not]) if (isJsonObject(test)) checkNames(test, used, true, report);
  }
  for (const { alternatives } of forms.alternativeLists) checkNormalize(alternatives, report);
  return [...errors.values()];
}

function checkTypes(node: JsonObject, used: readonly Form[], report: Report): void {
  const [own] = typeLists(node);
  const takes = (type: JsonType) =>
    (own?.includes(type) ?? true) && (used.length === 0 || used.some((form) => takesType(form, type)));
  const need = (type: JsonType, word: string, ...steps: SchemaPath) => {
    if (takes(type) || (type === 'number' && takes('integer'))) return;
    report(node, steps, `"${word}" applies only to ${type}s, so it would not be enforced here.`);
  };
  for (const [type, keywords] of keywordsByType) {
    for (const keyword of keywords) if (keyword in node) need(type, keyword, keyword);
  }
  if (typeof node.format === 'string') {
    const format = formats[node.format];
    const isNumeric = typeof format === 'object' && 'type' in format && format.type === 'number';
    need(isNumeric ? 'number' : 'string', `format: ${node.format}`, 'format');
  }
  for (const [at, step] of listAt(node, 'normalize').map(String).entries()) {
    if (step === 'exact' && takes('object')) continue;
    if (step === 'int64' && !(takes('integer') && takes('string'))) {
      report(node, ['normalize', at], '"int64" needs type: [integer, string].');
    } else need(textSteps.includes(step) ? 'string' : 'array', step, 'normalize', at);
  }
}

/** A closed object never has a member that it does not declare, so to name one is a mistake. */
function checkNames(node: JsonObject, used: readonly Form[], isTest: boolean, report: Report): void {
  const objects = used.filter((form) => takesType(form, 'object'));
  const check = (name: string, ...steps: SchemaPath) => {
    if (objects.length === 0 || objects.some((form) => form.knows(name))) return;
    const hint = didYouMean(name, new Set(objects.flatMap((form) => [...form.names])));
    report(node, steps, `"${name}" is not among this object's properties.${hint}`);
  };
  for (const [at, name] of listAt(node, 'required').entries()) check(String(name), 'required', at);
  for (const keyword of ['dependentRequired', 'dependentSchemas', ...(isTest ? ['properties'] : [])]) {
    const map = mapAt(node, keyword);
    for (const name of Object.keys(map)) {
      check(name, keyword, name);
      for (const [at, other] of listAt(map, name).entries()) check(String(other), keyword, name, at);
    }
  }
}

function checkNormalize(alternatives: readonly Form[], report: Report): void {
  for (const form of alternatives) {
    const node = form.firm.find((part) => listAt(part, 'normalize').length > 0);
    if (!node) continue;
    const refuse = (message: string) => report(node, ['normalize'], message);
    const { steps } = form;
    const type = steps.includes('sort') ? 'array' : 'string';
    const kinds = steps.filter((step) => spellings.has(step));
    const changed = form.firm
      .flatMap((part) => choiceLists(part).flat())
      .find((choice) => typeof choice === 'string' && normalizeText(choice, steps) !== choice);
    if (steps.includes('lowercase') && steps.includes('uppercase')) refuse('Choose one of lowercase and uppercase.');
    else if (kinds.length > 1) refuse(`Choose one of ${kinds.join(' and ')}.`);
    else if (type === 'array' && form.tupleLength > 0) refuse('"sort" would move the items that prefixItems places.');
    else if (changed !== undefined) refuse(`${JSON.stringify(changed)} could never be sent: "normalize" changes it.`);
    else if (
      takesType(form, type) &&
      alternatives.some((other) => takesType(other, type) && other.steps.join() !== steps.join())
    ) {
      refuse(`Another alternative takes ${type}s without this "normalize". Put it beside the anyOf or oneOf.`);
    }
  }
}
