// Brings the files that 725e7a3's wrap wrote to today's defaults, before the service reads them.

import { isDeepStrictEqual } from 'node:util';
import { type Document, isMap, isNode, type Node, parseDocument, Scalar, type YAMLMap } from 'yaml';
import { compileWith, inTurn, type NewFile, replaceFile, withValue } from '../../authoring/add-actions.ts';
import type { JsonObject } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import { objectAt } from '../../contract/objects.ts';
import { classOfTool } from '../../contract/tool-class.ts';
import { readWrapped, type WrappedTool, type WrappedTools } from '../../contract/wraps/tools.ts';
import { readSnapshot, type Snapshot } from '../../workspace/files/snapshot.ts';
import { formatLoadError } from '../../workspace/load.ts';
import { isSameSchema } from '../../workspace/params/same-schema.ts';
import { wrappedServers } from '../../workspace/wrapped.ts';
import {
  classAdvice,
  descriptionOf,
  observingConnector,
  paramsOf,
  retainDefault,
  serverConnector,
} from './action-file.ts';

/** For the user, by the server that they are about. */
export type Notes = Map<string, string[]>;

/** What stood in the place of `class`. */
const formerMembers = { remember: '1h', repeat: 'allow', retry_after_error: true };

function isUnedited({ params, ...rest }: JsonObject, server: string, { action, definition }: WrappedTool): boolean {
  const description = descriptionOf(definition);
  const written = { action, description, key: 'all', ...formerMembers, verbatim: true, execute: { connector: server } };
  return isDeepStrictEqual(rest, written) && isSameSchema(params, paramsOf(definition));
}

/** The comments of the members that go are kept, above `class`. */
function withClass(document: Document, toolClass: string): string {
  const members = document.contents as YAMLMap;
  const isFormer = ({ key }: { key: unknown }) => String(key) in formerMembers;
  const nodes: Node[] = members.items.filter(isFormer).flatMap(({ key, value }) => [key, value].filter(isNode));
  const comments = nodes.flatMap(({ commentBefore, comment }) => [commentBefore, comment]).filter(Boolean);
  const key = new Scalar('class');
  key.commentBefore = [...comments, ...classAdvice.map((line) => ` ${line}`)].join('\n');
  members.items.splice(members.items.findIndex(isFormer), 0, document.createPair(key, toolClass));
  members.items = members.items.filter((pair) => !isFormer(pair));
  return document.toString({ lineWidth: 0 });
}

/** The actions with `key: all` and no class, by their names. */
function classlessIn({ files }: Snapshot) {
  // Most files have a class, and parsing each would slow every start.
  const likely = files.filter(({ file, text }) => file.startsWith('schemas/') && !/^class:/m.test(text));
  const parsed = likely.flatMap(({ file, text }) => {
    const document = /\ball\b/.test(text) ? parseDocument(text) : undefined;
    return document?.get('key') === 'all' && !document.has('class') ? [{ file, document }] : [];
  });
  return new Map(parsed.map((each) => [each.document.get('action'), each]));
}

/** Null if it needs nothing. The calls on record were made when nothing was erased, so they are spared. */
function withDefaults(infra: NewFile, { name, entry }: { name: string; entry: JsonObject }): NewFile | null {
  const node = parseDocument(infra.text).getIn(['connectors', name]);
  if (!isMap(node) || node.get('type') !== 'caller' || node.has('retain')) return null;
  const { type, ...defaults } = entry;
  const isEdited = node.items.length > 1;
  const added = { ...(isEdited ? { retain: retainDefault } : defaults), retain_from: new Date().toISOString() };
  return Object.entries(added).reduce(
    (source, [member, value]) => ({ file: source.file, text: withValue(source, ['connectors', name, member], value) }),
    infra,
  );
}

function toolsOf(dir: string, server: string): WrappedTools {
  try {
    return readWrapped(dir, server);
  } catch {
    // That server's own calls are refused, and say why.
    return new Map();
  }
}

function plan(dir: string, snapshot: Snapshot, infra: NewFile) {
  const notes: Notes = new Map();
  const changed = new Map<string, NewFile>();
  const classless = classlessIn(snapshot);
  function upgradeConnector(connector: { name: string; entry: JsonObject }): boolean {
    const upgraded = withDefaults(changed.get(infra.file) ?? infra, connector);
    if (upgraded) changed.set(infra.file, upgraded);
    return upgraded !== null;
  }

  const servers = wrappedServers(dir);
  for (const server of servers) {
    const told: string[] = [];
    notes.set(server, told);
    if (upgradeConnector({ name: server, entry: serverConnector })) {
      const how = `To keep them, set "retain: forever" on the connector ${server} in ${infra.file}.`;
      told.push(`The arguments and results of calls from now on are erased after ${retainDefault}. ${how}`);
    }
    for (const [name, tool] of toolsOf(dir, server)) {
      const { file, document } = classless.get(tool.action) ?? {};
      if (!file || !document || tool.read) continue;
      const toolClass = classOfTool(name, tool.definition.inputSchema);
      const entry: JsonObject = document.errors.length === 0 ? document.toJS() : {};
      if (/\.ya?ml$/i.test(file) && isUnedited(entry, server, tool)) {
        changed.set(file, { file, text: withClass(document, toolClass) });
      } else if (objectAt(entry, 'execute').connector === server) {
        const advice = `To tell a retry from a wanted repeat, add "class: ${toolClass}" and remove "remember".`;
        told.push(`${file} in ${dir} has been edited, and still takes every identical call for a retry. ${advice}`);
      }
    }
  }
  if (servers.length > 0) upgradeConnector(observingConnector);
  return { notes, changed: [...changed.values()] };
}

/** Those of the files with which the workspace still loads. Another file's `undo`, for one, may rule out a class. */
async function loadable(snapshot: Snapshot, changed: NewFile[], refused: string[]): Promise<NewFile[]> {
  const after = await compileWith(snapshot, changed);
  if (after.ok) return changed;
  const faulty = changed.filter(({ file }) => after.errors.some((error) => error.file === file));
  refused.push(...after.errors.slice(0, 3).map(formatLoadError));
  const others = changed.filter((file) => !faulty.includes(file));
  return faulty.length === 0 ? [] : loadable(snapshot, others, refused);
}

/** Undefined: the workspace does not load, so this has to be tried again. It loads after each step, if it stops there. */
export function upgradeFiles(dir: string): Promise<Notes | undefined> {
  return inTurn(dir, async () => {
    const snapshot = await readSnapshot(dir);
    const infra = snapshot.files.find(({ file }) => file.startsWith('infra/'));
    if (!infra) return undefined;
    const faults: string[] = [];
    let notes: Notes = new Map(wrappedServers(dir).map((server) => [server, []]));
    try {
      const { changed, ...planned } = plan(dir, snapshot, infra);
      if (changed.length > 0 && !(await compileWith(snapshot, [])).ok) return undefined;
      for (const file of changed.length > 0 ? await loadable(snapshot, changed, faults) : [])
        await replaceFile(dir, file);
      notes = planned.notes;
    } catch (error) {
      faults.push(causeOf(error));
    }
    const lack = faults.map((fault) => `A file in ${dir} could not be given this release's defaults. ${fault}`);
    return new Map([...notes].map(([server, told]) => [server, [...told, ...lack]]));
  });
}
