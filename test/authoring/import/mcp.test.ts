import { resolve } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readMcp } from '../../../services/authoring/import/mcp.ts';
import { toolDefaults } from '../../../services/authoring/import/tool-defaults.ts';
import { writeImport } from '../../../services/authoring/import/write.ts';
import { checkWorkspace } from '../../../services/workspace/check.ts';
import { loadWorkspace } from '../../../services/workspace/load.ts';
import { writeWorkspace } from '../../support/workspace.ts';

test('with all and defaults every tool is keyed and allowed, and a read that becomes a write is drift', async () => {
  vi.stubEnv('NOTES_KEY', 'open-sesame');
  const dir = writeWorkspace({});
  const server = [process.execPath, resolve('test/authoring/fixtures/notes-server.mjs')];
  const provider = await readMcp(server, { dir, env: ['NOTES_KEY'] });
  const options = { dir, all: true, defaults: true };
  const reports = [await writeImport(provider, { ...options, only: ['read_*'] }), await writeImport(provider, options)];
  expect(reports).toMatchObject([
    { needs_key: [], allowed_by: 'policies/notes.allow.yaml' },
    { needs_key: [], allowed_by: 'policies/notes.allow-2.yaml', drift: [] },
  ]);
  expect((await checkWorkspace(dir)).warnings.map(({ lint }) => lint)).not.toContain('never-allowed');
  const { actions } = (await loadWorkspace(dir, { env: {}, secrets: 'none' })).catalog;
  expect(Object.fromEntries(actions)).toMatchObject({
    'notes.read_note': { key: 'none', guarantee: 'idempotent' },
    'notes.save_note': { key: 'none', guarantee: 'idempotent' },
    'notes.empty_bin': {
      key: 'all',
      rememberMs: 3_600_000,
      repeat: 'allow',
      retryAfterError: true,
      guarantee: 'at_most_once',
    },
  });

  const operations = provider.operations.map((each) => ({
    ...each,
    readsOnly: false,
    draft: () => ({ ...each.draft(), defaults: toolDefaults({}) }),
  }));
  const { drift } = await writeImport({ ...provider, operations }, { dir });
  expect(drift.map(({ action }) => action)).toEqual(['notes.read_note', 'notes.save_note']);
  expect((await writeImport(provider, { dir: writeWorkspace({}), all: true })).needs_key).toEqual([
    'notes.save_note',
    'notes.empty_bin',
  ]);
});
