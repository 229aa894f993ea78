// What is written down of each wrapped server's tools. The wraps' service writes the file. A wrap reads it too, since
// a read must not wait for the service.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Fault } from '../fault.ts';
import type { JsonObject } from '../json.ts';
import { causeOf } from '../log.ts';
import { isJsonObject } from '../objects.ts';

export const wrappedFolder = 'wrapped';

export interface WrappedTool {
  /** Its calls are passed through, with no intent. */
  read: boolean;
  /** Set once the action's file has been written. */
  action?: string;
  /** As first seen, or last accepted. */
  definition: JsonObject;
  /** What the server says now, if that differs. */
  offered?: JsonObject;
}

/** By the tool's name, which may be any text. */
export type WrappedTools = Map<string, WrappedTool>;

export const wrappedFile = (server: string): string => `${wrappedFolder}/${server}.json`;

export const saysReadOnly = ({ annotations }: JsonObject): boolean =>
  isJsonObject(annotations) && annotations.readOnlyHint === true;

/** A read that has stopped calling itself one is a write from then on. */
export const isStillRead = ({ read, definition }: WrappedTool, offered: JsonObject): boolean =>
  read && (saysReadOnly(offered) || !saysReadOnly(definition));

const isWrappedTool = (entry: unknown): boolean =>
  isJsonObject(entry) &&
  typeof entry.read === 'boolean' &&
  typeof (entry.action ?? '') === 'string' &&
  isJsonObject(entry.definition) &&
  isJsonObject(entry.offered ?? {});

/** Empty if the server has no file. Throws a `Fault` if its file cannot be used. */
export function readWrapped(dir: string, server: string): WrappedTools {
  const path = join(dir, wrappedFile(server));
  if (!existsSync(path)) return new Map();
  try {
    const tools: unknown = JSON.parse(new TextDecoder().decode(readFileSync(path)));
    if (!isJsonObject(tools)) throw new Error('it must hold an object');
    const [faulty] = Object.entries(tools).find(([, entry]) => !isWrappedTool(entry)) ?? [];
    if (faulty !== undefined) throw new Error(`"${faulty}" needs a "definition", and "read" as true or false`);
    return new Map(Object.entries(tools as object));
  } catch (error) {
    throw new Fault(`${path} cannot be used: ${causeOf(error)}.`);
  }
}
