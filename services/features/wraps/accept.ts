import { isDeepStrictEqual } from 'node:util';
import { parseDocument } from 'yaml';
import { compileWith, replaceFile } from '../../authoring/add-actions.ts';
import { toolDefaults } from '../../authoring/import/tool-defaults.ts';
import { Fault } from '../../contract/fault.ts';
import type { Json, JsonObject } from '../../contract/json.ts';
import { objectAt } from '../../contract/objects.ts';
import { isStillRead, saysReadOnly, type WrappedTool } from '../../contract/wraps/tools.ts';
import { workspaceFault } from '../../server/live-workspace.ts';
import { readSnapshot } from '../../workspace/files/snapshot.ts';
import { isSameSchema } from '../../workspace/params/same-schema.ts';
import { differingMembers, wrappedServers } from '../../workspace/wrapped.ts';
import { descriptionOf, paramsOf } from './action-file.ts';
import { editWrapped } from './write-down.ts';

export interface Accepted {
  tool: string;
  changes: { member: string; was: Json; now: Json }[];
  /** What is left for the operator to do. */
  notes: string[];
}

const kindOf = (definition: JsonObject) => toolDefaults(objectAt(definition, 'annotations')).kind;

/** Brings the action's params and description up to date, unless the operator has edited them. Its key stays. */
async function updateAction(dir: string, { action = '', definition }: WrappedTool, offered: JsonObject) {
  const snapshot = await readSnapshot(dir);
  const loaded = await compileWith(snapshot, []);
  if (!loaded.ok) throw workspaceFault(loaded.errors);
  const source = snapshot.files.find(({ file }) => file === loaded.catalog.actions.get(action)?.source.file);
  if (!source) return [];

  const { file } = source;
  const document = parseDocument(source.text);
  const notes = kindOf(definition) === kindOf(offered) ? [] : [`Its hints have changed. Check the key in ${file}.`];
  for (const [member, derive] of Object.entries({ params: paramsOf, description: descriptionOf })) {
    const [was, now] = [derive(definition), derive(offered)];
    if (isSameSchema(was, now)) continue;
    const isEdited = !file.endsWith('.yaml') || !isSameSchema(document.toJS()[member], was);
    if (isEdited) notes.push(`"${member}" in ${file} has been edited, and was left as it is.`);
    else document.set(member, document.createNode(now, { aliasDuplicateObjects: false }));
  }
  const text = document.toString({ lineWidth: 0 });
  if (isDeepStrictEqual(document.toJS(), parseDocument(source.text).toJS())) return notes;
  const after = await compileWith(snapshot, [{ file, text }]);
  if (!after.ok) return [...notes, `${file} was left as it is, since with the new params: ${after.errors[0]?.message}`];
  await replaceFile(dir, { file, text });
  return notes;
}

/** Takes the changed tools of a server as they now are, or only those that are named. */
export function acceptChanges(dir: string, server: string, only: readonly string[]): Promise<Accepted[]> {
  const servers = wrappedServers(dir);
  if (!servers.includes(server))
    throw new Fault(`${dir} has no wrapped server "${server}". It has: ${servers.join(', ') || 'none'}.`, 2);
  return editWrapped(dir, server, async (tools) => {
    const unchanged = only.find((name) => !tools.get(name)?.offered);
    if (unchanged !== undefined) throw new Fault(`${server} has no changed tool "${unchanged}".`, 2);
    const accepted: Accepted[] = [];
    for (const [name, tool] of tools) {
      const { definition, offered, ...rest } = tool;
      if (!offered || (only.length > 0 && !only.includes(name))) continue;
      const notes = await updateAction(dir, tool, offered);
      // Accepting never takes a tool out from under its rules.
      const read = isStillRead(tool, offered);
      if (!read && saysReadOnly(offered) && !saysReadOnly(definition))
        notes.push('It now calls itself a read, and is still treated as a write.');
      tools.set(name, { ...rest, read, definition: offered });
      const changes = differingMembers(definition, offered).map((member) => {
        return { member, was: definition[member] ?? null, now: offered[member] ?? null };
      });
      accepted.push({ tool: name, changes, notes });
    }
    return accepted;
  });
}
