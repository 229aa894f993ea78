// A provider's own idempotency key is given `ref`. A model would make up a new one for each retry, and pay twice.
import { isJsonObject, type Json, type JsonObject } from '../../contract/json.ts';
import { snakeCase } from '../../kernel/text/snake-case.ts';
import { compileParams } from '../../workspace/params/compile.ts';
import { inPlace, listAt, mapAt, SchemaTree } from '../../workspace/params/tree.ts';
import { typesOf } from './dialects.ts';
import { type Draft, Unimportable } from './draft.ts';
import { selection } from './params.ts';

// Names are matched in snake case.
const keyName = /^(\w+_)?(idempoten(cy|ce|t)_?(key|token|id|request_id)|pay_?pal_request_id)$/;
/** Such a field may be a business id instead, so its description has to say what it is for. */
const possibleKeyName = /(^|_)(idempoten[a-z]+|request_(id|token|key)|client_token|dedup\w*_(id|key|token)|nonce)$/;
const deduplicates = /idempoten|duplicate (request|call|charge|payment|transaction)|(safely|must) retry/i;
/** As when a payment is canceled by the key that it was made with. */
const namesAnother =
  /\b(to be (cancel|void|refund|revers|delet|retriev)|(of|from|in|for) (the|an?) (earlier|previous|original)\b(?! request))/i;

const sampleRef = '0123abcd-4567-89ab-8def-0123456789ab';
/** A ref that is cut shorter would not be unique enough. */
const refLengthMin = 20;

function isProviderKey(param: string, schema: Json | undefined): boolean {
  const name = snakeCase(param);
  const description = isJsonObject(schema) ? String(schema.description ?? '') : '';
  if (namesAnother.test(description) || /(^|_)(original|previous|parent)_/.test(name)) return false;
  return keyName.test(name) || (possibleKeyName.test(name) && deduplicates.test(description));
}

/** The template that writes `ref` as the provider takes it. Null: none does. */
function refTemplate(schema: JsonObject): string | null {
  const field = compileParams({ properties: { value: schema } }, { verbatim: true });
  const digits = sampleRef.replaceAll('-', '');
  const length = Number(schema.maxLength);
  const forms = [
    [sampleRef, 'ref'],
    [digits, "ref.split('-').join('')"],
    ...(length >= refLengthMin ? [[digits.slice(0, length), `ref.split('-').join('').substring(0, ${length})`]] : []),
  ];
  const fitting = forms.find(([value = '']) => !field.ok || field.prepare({ value }).errors.length === 0);
  return fitting ? `\${${fitting[1]}}` : null;
}

/** Takes the provider's keys out of the params, and has the request send `ref` in their place. */
export function withKeysFromRef(draft: Draft): Draft {
  const { params, execute, notes } = structuredClone({
    params: draft.params,
    execute: draft.execute,
    notes: draft.notes,
  });
  const tree = new SchemaTree(params);
  const keysIn = (node: JsonObject) =>
    Object.entries(mapAt(node, 'properties')).filter(([name, schema]) => isProviderKey(name, schema));
  if (![...tree.paths.keys()].some((node) => keysIn(node).length > 0)) return draft;

  const filled = new Set<Json>();
  /** The schemas that describe one value. */
  const partsOf = (schemas: Json[]) => [...tree.reach(schemas, (keyword) => inPlace.includes(keyword))];
  const memberIn = (parts: JsonObject[], name: string) =>
    parts.flatMap((part) => mapAt(part, 'properties')[name] ?? []);

  /** What to send for a member. Undefined: its own value, as before. */
  function templateOf(from: string, parts: JsonObject[], name: string, around: JsonObject[]): Json | undefined {
    const schemas = memberIn(parts, name);
    if (schemas.some((schema) => isProviderKey(name, schema))) {
      const template = refTemplate(
        Object.assign({}, ...schemas.flatMap((schema) => tree.target(schema as JsonObject) ?? schema)),
      );
      if (template) for (const schema of schemas) filled.add(schema);
      return template ?? undefined;
    }
    const inner = partsOf(schemas);
    const isAlwaysThere = listAt(parts[0] ?? {}, 'required').includes(name);
    const isObject = inner.every((part) => !around.includes(part) && typesOf(part).every((type) => type === 'object'));
    return isAlwaysThere && isObject ? byMember(selection(from, name), inner, [...around, ...parts]) : undefined;
  }

  /** An object that holds a key is sent member by member. */
  function byMember(from: string, parts: JsonObject[], around: JsonObject[]): JsonObject | undefined {
    const names = [...new Set(parts.flatMap((part) => Object.keys(mapAt(part, 'properties'))))];
    const templates = names.map((name) => templateOf(from, parts, name, around));
    if (templates.every((template) => template === undefined)) return undefined;
    for (const part of parts) {
      for (const keyword of ['additionalProperties', 'unevaluatedProperties', 'patternProperties']) {
        if (!part[keyword]) continue;
        delete part[keyword];
        notes.push(`The source lets ${from} have more members than it names. Here it takes only those.`);
      }
    }
    return Object.fromEntries(names.map((name, at) => [name, templates[at] ?? `\${${selection(from, name)}}`]));
  }

  const top = partsOf([params]);
  const paramBy = new Map(
    Object.keys(mapAt(params, 'properties')).map((name) => [`\${${selection('params', name)}}`, name]),
  );
  function rewrite(template: Json): Json {
    if (template === '${params}') return byMember('params', top, []) ?? template;
    if (isJsonObject(template)) {
      return Object.fromEntries(Object.entries(template).map(([name, each]) => [name, rewrite(each)]));
    }
    const name = paramBy.get(String(template));
    return (name && templateOf('params', top, name, [])) ?? template;
  }
  const path = String(mapAt(execute, 'request').path ?? '');
  let rewritten = rewrite(execute) as JsonObject;

  for (const node of tree.paths.keys()) {
    for (const [name, schema] of keysIn(node)) {
      const template = `\${${selection('params', name)}}`;
      // In a path it names what the request acts on.
      if (node === params && path.includes(template)) continue;
      if (!filled.has(schema) && listAt(node, 'required').includes(name)) {
        throw new Unimportable(`It requires the idempotency key "${name}" in a place or a form that ref cannot fill.`);
      }
      delete mapAt(node, 'properties')[name];
      for (const part of partsOf([node])) {
        if (part.required) part.required = listAt(part, 'required').filter((each) => each !== name);
      }
      if (node === params) rewritten = withoutTemplate(rewritten, template);
      notes.push(
        filled.has(schema)
          ? `The provider's key "${name}" is sent as ref. If the provider honours a key for every action of this connector, declare "idempotency" there.`
          : `Left out: the optional idempotency key "${name}", which ref cannot fill.`,
      );
    }
  }
  return { ...draft, params, execute: rewritten, notes };
}

function withoutTemplate(holder: JsonObject, template: string): JsonObject {
  const kept = Object.entries(holder).filter(([, each]) => each !== template);
  return Object.fromEntries(
    kept.map(([name, each]) => [name, isJsonObject(each) ? withoutTemplate(each, template) : each]),
  );
}
