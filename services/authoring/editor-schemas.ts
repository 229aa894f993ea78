import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { ActionFile } from '../contract/files/action.ts';
import { InfraFile } from '../contract/files/infra.ts';
import { PolicyFile } from '../contract/files/policy.ts';
import { PolicyTestFile } from '../contract/files/policy-test.ts';

/** Under infra/, where the loader reads one file alone. */
export const editorFolder = 'infra/editor';

const shapes = { action: ActionFile, policy: PolicyFile, 'policy-test': PolicyTestFile, infra: InfraFile };

/** Draft 7, which every YAML editor reads. */
export async function writeEditorSchemas(dir: string): Promise<string[]> {
  const folder = join(dir, editorFolder);
  await mkdir(folder, { recursive: true });
  return Promise.all(
    Object.entries(shapes).map(async ([kind, shape]) => {
      const schema = z.toJSONSchema(shape, { target: 'draft-7', io: 'input', unrepresentable: 'any' });
      const path = join(folder, `${kind}.json`);
      await writeFile(path, `${JSON.stringify(schema, null, 2)}\n`);
      return path;
    }),
  );
}
