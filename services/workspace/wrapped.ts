// How a wrapped server's tools have changed since they were written down.

import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { JsonObject } from '../contract/json.ts';
import { causeOf } from '../contract/log.ts';
import type { LoadError } from '../contract/operations.ts';
import { shellQuoted } from '../contract/plain.ts';
import { readWrapped, type WrappedTool, wrappedFile, wrappedFolder } from '../contract/wraps/tools.ts';
import { isSameSchema } from './params/same-schema.ts';

/** What the model is told of a tool, and what its key and params were derived from. */
const definingMembers = ['description', 'inputSchema', 'annotations'];

export const definitionOf = (tool: JsonObject): JsonObject =>
  JSON.parse(JSON.stringify(Object.fromEntries(definingMembers.map((member) => [member, tool[member]]))));

export const differingMembers = (a: JsonObject, b: JsonObject): string[] =>
  definingMembers.filter(
    (member) => !(member === 'inputSchema' ? isSameSchema : isDeepStrictEqual)(a[member], b[member]),
  );

export const acceptCommand = (dir: string, server: string): string =>
  `intentd wrap --dir ${shellQuoted(resolve(dir))} --accept ${server}`;

export function wrappedServers(dir: string): string[] {
  const names = existsSync(join(dir, wrappedFolder)) ? readdirSync(join(dir, wrappedFolder)) : [];
  return names.flatMap((name) => /^([^.].*)\.json$/.exec(name)?.[1] ?? []);
}

export function describeChange(name: string, { definition }: WrappedTool, offered: JsonObject): string {
  return `The tool ${name} has changed its ${differingMembers(definition, offered).join(' and ')} since it was written down.`;
}

export function checkWrapped(dir: string): { errors: LoadError[]; warnings: LoadError[] } {
  const [errors, warnings]: [LoadError[], LoadError[]] = [[], []];
  for (const server of wrappedServers(dir)) {
    const at = { file: wrappedFile(server), line: 1, column: 1 };
    try {
      for (const [name, tool] of readWrapped(dir, server)) {
        if (!tool.offered || differingMembers(tool.definition, tool.offered).length === 0) continue;
        const advice = `Its writes are held. Compare "offered" with "definition", then run: ${acceptCommand(dir, server)}`;
        warnings.push({ ...at, message: `${describeChange(name, tool, tool.offered)} ${advice}` });
      }
    } catch (error) {
      errors.push({ ...at, message: causeOf(error) });
    }
  }
  return { errors, warnings };
}
