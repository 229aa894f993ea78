import { isJsonObject, type Json, type JsonObject } from '../contract/json.ts';

interface TypedAction {
  name: string;
  description: string;
  schema: JsonObject;
  undo: { action: string } | null;
  replaces: readonly string[];
}

interface Context {
  /** The name of the type that a `$ref` stands for. */
  nameOf(ref: string): string;
  indent: string;
}

const primitives: Record<string, string> = {
  string: 'string',
  integer: 'number',
  number: 'number',
  boolean: 'boolean',
  null: 'null',
};

function comment(text: Json | undefined, indent: string): string {
  if (typeof text !== 'string' || text.trim() === '') return '';
  return `${indent}/** ${text.trim().replace(/\s+/g, ' ').replaceAll('*/', '*\\/')} */\n`;
}

function memberName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}

function joined(types: readonly string[], operator: '|' | '&'): string {
  const distinct = [...new Set(types)];
  return distinct.length === 1 ? (distinct[0] as string) : `(${distinct.join(` ${operator} `)})`;
}

function objectType(schema: JsonObject, context: Context): string {
  const inner = { ...context, indent: `${context.indent}  ` };
  const required = Array.isArray(schema.required) ? schema.required : [];
  const lines = Object.entries(isJsonObject(schema.properties) ? schema.properties : {}).map(([name, member]) => {
    const about = isJsonObject(member) ? comment(member.description, inner.indent) : '';
    return `${about}${inner.indent}${memberName(name)}${required.includes(name) ? '' : '?'}: ${typeOf(member, inner)};\n`;
  });
  const { additionalProperties: others, patternProperties: patterned } = schema;
  if (lines.length === 0) return `{ [member: string]: ${patterned ? 'unknown' : typeOf(others, context)} }`;
  // An index signature must cover the named members too.
  if (patterned || (others !== false && others !== undefined))
    lines.push(`${inner.indent}[member: string]: unknown;\n`);
  return `{\n${lines.join('')}${context.indent}}`;
}

function ownType(schema: JsonObject, context: Context): string | null {
  if (schema.const !== undefined) return JSON.stringify(schema.const);
  if (Array.isArray(schema.enum)) {
    return joined(
      schema.enum.map((value) => JSON.stringify(value)),
      '|',
    );
  }
  const declared = schema.type ?? (schema.properties ? 'object' : null);
  if (declared === null) return null;
  const types = [declared].flat().map((type) => {
    if (type === 'object') return objectType(schema, context);
    if (type === 'array') return `readonly (${schema.prefixItems ? 'unknown' : typeOf(schema.items, context)})[]`;
    return primitives[String(type)] ?? 'unknown';
  });
  return joined(types, '|');
}

function typeOf(schema: Json | undefined, context: Context): string {
  if (!isJsonObject(schema)) return schema === false ? 'never' : 'unknown';
  const each = (branches: Json | undefined) =>
    Array.isArray(branches) ? branches.map((branch) => typeOf(branch, context)) : [];
  const parts = [
    ownType(schema, context),
    typeof schema.$ref === 'string' ? context.nameOf(schema.$ref) : null,
    ...each(schema.allOf),
    ...[each(schema.anyOf), each(schema.oneOf)].map((types) => (types.length > 0 ? joined(types, '|') : null)),
  ].filter((part): part is string => part !== null && part !== 'unknown');
  return parts.length > 0 ? joined(parts, '&') : 'unknown';
}

function follow(root: JsonObject, ref: string): Json | undefined {
  if (!/^#(\/|$)/.test(ref)) return undefined;
  const steps = ref.split('/').slice(1);
  return steps
    .map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce<Json | undefined>((value, step) => (isJsonObject(value) ? value[step] : undefined), root);
}

/** A TypeScript module whose `Actions` maps each action's name to its params, for `createClient<Actions>`. */
export function paramTypes(actions: readonly TypedAction[]): string {
  const aliases: string[] = [];
  let aliasCount = 0;
  const members = actions.map(({ name, description, schema, undo, replaces }) => {
    const names = new Map<string, string>();
    // A referenced schema gets a name of its own, because it may refer to itself.
    const nameOf = (ref: string): string => {
      const known = names.get(ref);
      if (known) return known;
      const alias = `Shape${++aliasCount}`;
      names.set(ref, alias);
      const type = typeOf(follow(schema, ref), { nameOf, indent: '' });
      aliases.push(`\ntype ${alias} = ${type};\n`);
      return alias;
    };
    const about = [
      description,
      undo && `Undone by ${undo.action}.`,
      replaces.length > 0 && `Replaces ${replaces.join(', ')}.`,
    ];
    return `${comment(about.filter(Boolean).join(' '), '  ')}  ${memberName(name)}: ${typeOf(schema, { nameOf, indent: '  ' })};\n`;
  });
  const header = '// Written by `intentd types`. Run it again after editing schemas/.\n';
  return `${header}\nexport interface Actions {\n${members.join('')}}\n${aliases.join('')}`;
}
