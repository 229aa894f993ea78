import { isJsonObject, type Json, type JsonObject } from '../contract/json.ts';
import type { Action } from './catalog.ts';
import { canonical } from './digest.ts';
import { aboutOf, fingerprintOf, intentKey } from './identity.ts';
import { memberOf, valueAt, without } from './paths.ts';
import type { Intent } from './record.ts';

export type Recorded = Pick<Intent, 'params' | 'flow' | 'tenant' | 'agent'>;

export interface Rekeyed {
  /** Null when it cannot be computed. */
  identity: { key: string; fingerprint: string; about: string[] } | null;
  /** Why a retry of the intent might get some other key than that. */
  risk: string | null;
}

/** In a key definition's paths, an array's items or an open object's other members. */
const anyMember = '*';

/** Gives recorded intents the keys that their requests would get now. `was` is the definition that they were under. */
export function rekeyer(action: Action, was: JsonObject, salt: string): (intent: Recorded) => Rekeyed {
  const fields = fieldsOf(action.keyDefinition);
  const losses = lossesBetween(fieldsOf(was), fields);

  return ({ params: recorded, flow, tenant, agent }) => {
    if (recorded === null) return { identity: null, risk: 'It is erased, so its new key cannot be computed.' };
    const { params, lacks } = refit(action, recorded, fields);
    const keyed = intentKey(action, params, { id: agent, groups: [], tenant }, flow);
    const lacking = keyed.ok ? lacks : keyed.errors[0]?.pointer;
    const risk = lacking ? `It has no usable ${lacking}, which the new key needs.` : null;
    if (!keyed.ok) return { identity: null, risk };
    return {
      identity: {
        key: keyed.key,
        fingerprint: fingerprintOf(salt, action, params),
        about: aboutOf(salt, keyed.values),
      },
      risk: risk ?? losses.find(({ touches }) => touches(recorded))?.risk ?? null,
    };
  };
}

/** Under `key: all`, a retry that fits the schema leaves out the fields that it has dropped, and has those it requires. */
function refit(action: Action, recorded: JsonObject, fields: ReadonlyMap<string, JsonObject>) {
  const { params, errors } = action.prepare(recorded);
  if (action.key !== 'all') return { params, lacks: undefined };
  const faults = errors
    .map(({ pointer }) => ({ pointer, path: dotted(pointer) }))
    .filter(({ path }) => path && !action.cosmetic.some((field) => `${path}.`.startsWith(`${field}.`)));
  const isOpen = (path: string) => fields.has(path.replace(/[^.]*$/, anyMember));
  const dropped = faults.map(({ path }) => path).filter((path) => !fields.has(path) && !isOpen(path));
  return {
    params: without(params, dropped),
    lacks: faults.find(({ path }) => valueAt(params, path) === undefined)?.pointer,
  };
}

const dotted = (pointer: string): string =>
  pointer.split('/').slice(2).join('.').replaceAll('~1', '/').replaceAll('~0', '~');

/** Every value that a key definition describes, by its dotted path. */
function fieldsOf(definition: JsonObject): Map<string, JsonObject> {
  const found = new Map<string, JsonObject>();
  const visit = (holder: Json | undefined, prefix: string) => {
    const named = memberOf(holder, 'fields');
    const members = [
      ...Object.entries(isJsonObject(named) ? named : {}),
      [anyMember, memberOf(holder, 'rest')] as const,
    ];
    for (const [name, field] of members) {
      if (!isJsonObject(field)) continue;
      found.set(prefix + name, field);
      visit(field, `${prefix}${name}.`);
    }
  };
  visit(definition.params ?? definition, '');
  return found;
}

/** What is ignored in a value. Any way of settling its letter case is as good as another. */
function foldsOf({ normalize, enum_case }: JsonObject): string[] {
  const steps = [...(Array.isArray(normalize) ? normalize.map(String) : []), ...(enum_case ? ['case'] : [])];
  return steps.map((step) => (step.endsWith('case') ? 'letter case' : step === 'trim' ? 'outer spaces' : 'order'));
}

const defaultsOf = (field: JsonObject): Json[] => [
  ...(field.default === undefined ? [] : [field.default]),
  ...(Array.isArray(field.inherited_defaults) ? field.inherited_defaults : []),
];

/**
 * Params are recorded after `normalize` and defaults. Where those are dropped or changed, the record no longer tells
 * what a retry of the same request would come to.
 */
function lossesBetween(before: ReadonlyMap<string, JsonObject>, after: ReadonlyMap<string, JsonObject>) {
  const losses: { risk: string; touches(params: JsonObject): boolean }[] = [];
  for (const [path, was] of before) {
    const now = after.get(path);
    if (!now) continue;
    const steps = path.split('.');
    const isInList = steps.includes(anyMember);
    const holder = steps.slice(0, isInList ? steps.indexOf(anyMember) : undefined).join('.');
    const isPresent = (params: JsonObject) => holder === '' || valueAt(params, holder) !== undefined;

    const fold = foldsOf(was).find((each) => !foldsOf(now).includes(each));
    if (fold) {
      const risk = `The key no longer ignores the ${fold} of "${path}", and how the agent wrote it is not recorded.`;
      losses.push({ risk, touches: isPresent });
    }
    const defaults = defaultsOf(was).map(canonical);
    if (defaults.length > 0 && canonical(defaultsOf(was)) !== canonical(defaultsOf(now))) {
      const risk = `It may have left "${path}" to its default, which has changed.`;
      const hasDefault = (value: Json | undefined) => value === undefined || defaults.includes(canonical(value));
      losses.push({ risk, touches: (params) => (isInList ? isPresent(params) : hasDefault(valueAt(params, path))) });
    }
  }
  return losses;
}
