import { relative } from 'node:path';
import type { Command } from 'commander';
import { Fault } from '../../contract/fault.ts';
import { print, printJson } from '../output.ts';

async function editor({ dir, json }: { dir: string; json?: boolean }): Promise<void> {
  const { editorFolder, writeEditorSchemas } = await import('../../authoring/editor-schemas.ts');
  const paths = await writeEditorSchemas(dir).catch((error: Error) => {
    throw new Fault(`Cannot write the schemas: ${error.message}`);
  });
  if (json) return printJson({ written: paths.map((path) => relative(dir, path)) });
  const modeline = `# yaml-language-server: $schema=../${editorFolder}/action.json`;
  print(`${paths.join('\n')}\n\nA file names its schema in a first line such as:\n\n  ${modeline}`);
}

export function registerEditor(program: Command): void {
  program
    .command('editor')
    .description("write JSON Schemas of the workspace's files, for completion and checks in an editor")
    .option('--json', 'print JSON')
    .action(editor);
}
