import type { Json, JsonObject } from '../../contract/json.ts';
import { offeredParamName } from '../../contract/offered-schema.ts';

const celWords = new Set(
  'as break const continue else false for function if import in let loop namespace null package return true var void while'.split(
    ' ',
  ),
);

/** The CEL that reads a member, such as `params.id` or `params["X-Till"]`. */
export function selection(from: string, name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) && !celWords.has(name) ? `${from}.${name}` : `${from}[${JSON.stringify(name)}]`;
}

/** A name that model APIs take, and that a key can list, which rules out a dot: `filter[a]` gives filter_a. */
export function paramName(name: string): string {
  if (offeredParamName.test(name) && !name.includes('.') && name !== '_intent' && name !== '__proto__') return name;
  const spelled = name.normalize('NFKD').replace(/\p{M}/gu, '').replace('<', '_lt').replace('>', '_gt');
  // Leaves room for a prefix.
  return (
    spelled
      .replace(/[^A-Za-z0-9-]+/g, '_')
      .replace(/^_|_$/g, '')
      .slice(0, 48) || 'param'
  );
}

/** The params of one operation, collected from its path, query, headers and body. */
export class Params {
  readonly #members = new Map<string, Json>();
  readonly #required: string[] = [];

  /** Gives the template that reads the param. A name that is taken gets its location, such as query, as a prefix. */
  add(wanted: string, location: string, schema: Json, isRequired: boolean): string {
    const plain = paramName(wanted);
    let name = plain;
    for (let tries = 1; this.#members.has(name); tries++)
      name = `${location}${tries > 1 ? tries : ''}_${plain.slice(0, 54)}`;
    this.#members.set(name, schema);
    if (isRequired) this.#required.push(name);
    return `\${${selection('params', name)}}`;
  }

  get schema(): JsonObject {
    return { type: 'object', required: this.#required, properties: Object.fromEntries(this.#members) };
  }
}
