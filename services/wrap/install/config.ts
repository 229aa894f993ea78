import { applyEdits, type Edit, getNodeValue, type Node, type ParseError, parseTree } from 'jsonc-parser';
import { Fault } from '../../contract/fault.ts';
import { type Entry, entryOf, LeftAlone } from './entry.ts';
import { JsonText } from './json-edits.ts';
import { shownChange } from './shown.ts';

export type EditEntry = (entry: Entry, text: JsonText) => Promise<void> | void;

export interface Plan {
  text: string;
  /** What happens to each server that changes or is left alone, with no secret. */
  lines: string[];
}

function treeOf(text: string): Node | undefined {
  const errors: ParseError[] = [];
  // A space in place of the byte order mark keeps every offset.
  const tree = parseTree(text.replace(/^\uFEFF/, ' '), errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0])
    throw new Fault(`It is not valid JSON, at line ${text.slice(0, errors[0].offset).split('\n').length}.`);
  return tree;
}

function membersOf(node: Node | undefined): [string, Node][] {
  const members = node?.type === 'object' ? (node.children ?? []) : [];
  return members.map(({ children = [] }) => [children[0]?.value, children[1] as Node]);
}

const under = (node: Node | undefined, ...names: string[]): [string, Node][] =>
  membersOf(node).flatMap(([name, value]) => (names.includes(name) ? membersOf(value) : []));

/** VS Code has `servers`, the others `mcpServers`, and Claude Code has that for each of its `projects` too. */
function serversIn(root: Node | undefined): [string, Node][] {
  const ofProjects = under(root, 'projects').flatMap(([folder, project]) =>
    under(project, 'mcpServers').map(([name, node]): [string, Node] => [`${name} (in ${folder})`, node]),
  );
  return [...under(root, 'mcpServers', 'servers'), ...ofProjects];
}

function hasNameTwice(node: Node): boolean {
  const members = membersOf(node);
  return new Map(members).size < members.length || members.some(([, value]) => hasNameTwice(value));
}

/** Edits each server of a client's configuration, and leaves every other byte as it is. Throws a `Fault`. */
export async function planFor(text: string, edit: EditEntry): Promise<Plan> {
  const edits: Edit[] = [];
  const reports = serversIn(treeOf(text)).map(async ([name, node]) => {
    const { offset, length } = node;
    const was = text.slice(offset, offset + length);
    const edited = new JsonText(was);
    try {
      if (hasNameTwice(node)) throw new LeftAlone('it has a member twice');
      const entry = entryOf(getNodeValue(node));
      await edit(entry, edited);
      if (edited.text === was) return [];
      edits.push({ offset, length, content: edited.text });
      const change = shownChange(entry, entryOf(getNodeValue(treeOf(edited.text) as Node)));
      return [name, ...change.map((line) => `  ${line}`)];
    } catch (error) {
      if (!(error instanceof LeftAlone)) throw error;
      return [`${name} is left alone: ${error.message}.`];
    }
  });
  const lines = (await Promise.all(reports)).flat();
  return { text: applyEdits(text, edits), lines };
}
