import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readOpenApi } from '../../../services/authoring/import/openapi.ts';
import { writeImport } from '../../../services/authoring/import/write.ts';
import { loadWorkspace } from '../../../services/workspace/load.ts';
import { writeWorkspace } from '../../support/workspace.ts';

export const object = (properties, required = []) => ({ type: 'object', properties, required });
export const text = { type: 'string' };
export const json = (schema) => ({ content: { 'application/json': { schema } } });

export function documentOf(paths, schemas = {}) {
  const servers = [{ url: 'https://shop.test' }];
  return { openapi: '3.0.3', info: { title: 'Shop' }, servers, paths, components: { schemas } };
}

/** `source` is a document, its text or its URL. */
export async function imported(source, { dir = writeWorkspace({}), ...options } = {}) {
  const isUrl = typeof source === 'string' && source.startsWith('http');
  if (!isUrl) writeWorkspace({ source: typeof source === 'string' ? source : JSON.stringify(source) }, dir);
  const report = await writeImport(await readOpenApi(isUrl ? source : join(dir, 'source'), options), {
    dir,
    ...options,
  });
  const read = (file) => readFileSync(join(dir, file), 'utf8');
  const edit = (file, change) => writeFileSync(join(dir, file), change(read(file)));

  /** Gives `key: all` to each file that has no key. */
  async function load() {
    for (const { file } of report.written) edit(file, (text) => (/^key:/m.test(text) ? text : `${text}key: all\n`));
    const loaded = await loadWorkspace(dir, { env: {}, secrets: 'none' });
    expect(loaded.errors).toBeUndefined();
    return loaded.catalog.actions;
  }
  return { dir, report, read, edit, load };
}

export const ref = '5f2b1c3a-9d4e-8a7b-8c6d-0e1f2a3b4c5d';

export function requestOf(action, sent) {
  const { params, errors } = action.prepare(sent);
  expect(errors).toEqual([]);
  return action.execution.render({ params, action: action.name, needs: {}, now: 0, flow: null, ref }).value.http;
}
