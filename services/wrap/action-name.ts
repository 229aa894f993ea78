import { actionNameOf, slugOf } from '../authoring/import/action-file.ts';

/** Two actions may not differ only in `.` and `_`. */
const flattened = (tool: string): string => slugOf(tool).replaceAll('.', '_');

/** The name that `intentd import mcp` would give the tool. `tools` are all of the server's. */
export function actionNameFor(server: string, tool: string, tools: Iterable<string>): string {
  const isShared = [...tools].some((other) => other !== tool && flattened(other) === flattened(tool));
  return actionNameOf(server, { id: tool, origin: `the tool ${tool}` }, isShared);
}
