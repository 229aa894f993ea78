// What has changed in a source since a file was imported from it. The file's heading holds a digest of the source as
// it was then, so the operator's own edits alone are never drift.
import { isDeepStrictEqual } from 'node:util';
import { parseDocument } from 'yaml';
import { isJsonObject, type Json, type JsonObject } from '../../contract/json.ts';
import { plain } from '../../contract/plain.ts';
import { cleanText } from '../../kernel/json/clean.ts';
import { digestOf } from '../../kernel/json/digest.ts';
import type { Snapshot } from '../../workspace/files/snapshot.ts';
import { childOf, mapAt, SchemaTree } from '../../workspace/params/tree.ts';
import { type Draft, type Operation, Unimportable } from './draft.ts';

const digestLength = 12;
const quoteLengthMax = 120;

export interface Drift {
  action: string;
  file: string;
  differences: string[];
  /** The source's digest now. Null when the source no longer gives the action. */
  digest: string | null;
}

/** A file under schemas/. Only one that was imported for this connector has an origin. */
export interface Existing {
  file: string;
  text: string;
  action?: string;
  origin?: string;
}

/** What is sent and what is taken, without wording, spelling steps and the order of lists. */
function substanceOf(params: JsonObject, { request, tool }: JsonObject): JsonObject {
  const schema = structuredClone(params);
  for (const node of new SchemaTree(schema).paths.keys()) {
    delete node.description;
    delete node.normalize;
    for (const list of [node.required, node.enum]) if (Array.isArray(list)) list.sort();
  }
  return { params: schema, execute: { ...(request && { request }), ...(tool && { tool }) } };
}

function digestOfDraft({ params, execute, defaults }: Draft): string {
  return digestOf([substanceOf(params, execute), defaults?.kind ?? null]).slice(0, digestLength);
}

export const headingOf = (draft: Draft): string[] => [
  `Imported from ${draft.origin}.`,
  `Source digest: ${digestOfDraft(draft)}`,
];

/** Reads the files as text, since those that still lack a key do not load. */
export function existingActions({ files, errors }: Snapshot, connector: string) {
  const onConnector = new RegExp(`\\bconnector: *["']?${connector}(?![\\w-])`);
  const all = [...files, ...errors.map(({ file }) => ({ file, text: '' }))]
    .filter(({ file }) => file.startsWith('schemas/'))
    .map(({ file, text }): Existing => {
      const action = /^\s{0,4}"?action"?: *["']?([\w.-]+)/m.exec(text)?.[1];
      return {
        file,
        text,
        action,
        origin: onConnector.test(text) ? /^# Imported from (.*)\.$/m.exec(text)?.[1] : undefined,
      };
    });
  const by = (member: keyof Existing) => new Map(all.map((each) => [each[member], each]));
  const [byOrigin, byAction, byFile] = [by('origin'), by('action'), by('file')];
  return {
    imported: all.filter(({ origin }) => origin !== undefined),
    /** By its origin too: a second action for one that was renamed would share no keys with it. */
    find: ({ origin, action, file }: Required<Omit<Existing, 'text'>>) =>
      byAction.get(action) ?? byOrigin.get(plain(origin)) ?? byFile.get(file),
  };
}

const quoted = (value: Json): string => cleanText(JSON.stringify(value), quoteLengthMax, []);

function differencesOf(ours: Json | undefined, theirs: Json | undefined, path: readonly string[]): string[] {
  if (isDeepStrictEqual(ours, theirs)) return [];
  const where = path.join('.');
  if (ours === undefined) return [`${where}: only in the source, as ${quoted(theirs ?? null)}`];
  if (theirs === undefined) return [`${where}: only in the file`];
  if (Array.isArray(ours) && Array.isArray(theirs) && ![...ours, ...theirs].some(isJsonObject)) {
    const onlyIn = (side: string, list: Json[], other: Json[]) => {
      const own = list.filter((item) => !other.includes(item));
      return own.length > 0 ? [`${where}: only the ${side} has ${quoted(own)}`] : [];
    };
    return [...onlyIn('source', theirs, ours), ...onlyIn('file', ours, theirs)];
  }
  if (typeof ours !== 'object' || typeof theirs !== 'object' || !ours || !theirs) {
    return [`${where}: ${quoted(ours)} in the file, ${quoted(theirs)} in the source`];
  }
  const names = new Set([...Object.keys(ours), ...Object.keys(theirs)]);
  return [...names].flatMap((name) => differencesOf(childOf(ours, name), childOf(theirs, name), [...path, name]));
}

function differencesFrom(text: string, draft: Draft): string[] {
  const document = parseDocument(text, { merge: true });
  const entry: Json = document.errors.length === 0 ? document.toJS() : null;
  if (!isJsonObject(entry)) return ['The file does not parse, so it cannot be compared.'];
  const execute = mapAt(entry, 'execute');
  const isNowWrite = draft.defaults?.kind === 'write' && execute.idempotent === true;
  return [
    ...(isNowWrite ? ['execute.idempotent: the server does not say that calling twice is harmless'] : []),
    ...differencesOf(substanceOf(mapAt(entry, 'params'), execute), substanceOf(draft.params, draft.execute), []),
  ];
}

/** None for a file that was written by hand, or that matches the source. */
export function driftOf({ file, text, action = '', origin }: Existing, operation: Operation): Drift[] {
  if (origin === undefined) return [];
  try {
    const draft = operation.draft();
    const digest = digestOfDraft(draft);
    if (digest === /^# Source digest: *(\w+)/m.exec(text)?.[1]) return [];
    const differences = differencesFrom(text, draft);
    return differences.length > 0 ? [{ action, file, differences, digest }] : [];
  } catch (error) {
    if (!(error instanceof Unimportable)) throw error;
    return [{ action, file, differences: [`It can no longer be imported. ${error.message}`], digest: null }];
  }
}

/** The imported files that no operation of the source has matched. */
export function goneFrom(imported: readonly Existing[], matched: ReadonlySet<Existing>): Drift[] {
  const origins = new Set([...matched].map(({ origin }) => origin));
  return imported
    .filter(({ origin }) => !origins.has(origin))
    .map(({ file, action = '', origin }) => ({
      action,
      file,
      differences: [`The source no longer has ${origin}.`],
      digest: null,
    }));
}
