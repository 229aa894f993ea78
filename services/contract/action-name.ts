// How an operation or a tool is named as an action. A wrap of a shared service must arrive at the same name.
import { hash } from 'node:crypto';
import { toolNameLengthMax } from './offered-schema.ts';

const digestLength = 6;

/** `issues/add-labels` gives issues.add_labels, and `createCharge` gives create_charge. */
export function slugOf(text: string): string {
  const snake = text.replace(/([a-z0-9])([A-Z])/g, '$1_$2').toLowerCase();
  const words = snake.split(/[/.]/).map((word) => word.replace(/[^a-z0-9]+/g, '_').replace(/^_|_$/g, ''));
  return words.filter(Boolean).join('.');
}

/** A name that is too long, empty or not alone in the document gets a digest, and so is the same on every import. */
export function actionNameOf(
  connector: string,
  { id, origin }: { id: string; origin: string },
  shared: boolean,
): string {
  const name = `${connector}.${slugOf(id)}`;
  if (!shared && name.length <= toolNameLengthMax && !name.endsWith('.')) return name;
  return `${name.slice(0, toolNameLengthMax - digestLength - 1)}_${hash('sha256', origin).slice(0, digestLength)}`;
}

/** Two actions may not differ only in `.` and `_`. */
const flattened = (tool: string): string => slugOf(tool).replaceAll('.', '_');

/** The name that `intentd import mcp` would give the tool. `tools` are all of the server's. */
export function actionNameFor(server: string, tool: string, tools: Iterable<string>): string {
  const isShared = [...tools].some((other) => other !== tool && flattened(other) === flattened(tool));
  return actionNameOf(server, { id: tool, origin: `the tool ${tool}` }, isShared);
}
