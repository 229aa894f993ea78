import type { Command } from 'commander';
import { Fault } from '../fault.ts';
import { print } from '../output.ts';

async function editor({ dir }: { dir: string }): Promise<void> {
  const { editorFolder, writeEditorSchemas } = await import('../editor-schemas.ts');
  const paths = await writeEditorSchemas(dir).catch((error: Error) => {
    throw new Fault(`Cannot write the schemas: ${error.message}`);
  });
  const modeline = `# yaml-language-server: $schema=../${editorFolder}/action.json`;
  print(`${paths.join('\n')}\n\nA file names its schema in a first line such as:\n\n  ${modeline}`);
}

export function registerEditor(program: Command): void {
  program
    .command('editor')
    .description("write JSON Schemas of the workspace's files, for completion and checks in an editor")
    .action(editor);
}
