import { expect, onTestFinished, test } from 'vitest';
import { freshDatabase } from '../support/database.ts';
import { copyDatabase } from '../support/dump.ts';
import { hasPostgres } from '../support/programs.ts';
import { createStack } from '../support/stack.ts';
import { effectsOn, lookupOf, thing, workspaceOf } from '../support/things.ts';

const actions = [
  thing('keyed'),
  thing('asked', { execute: { connector: 'bare', lookup: lookupOf('asked', { first: true }) } }),
  thing('bare', { execute: { connector: 'bare' } }),
];

test.runIf(hasPostgres)('after a restore, only what no provider remembers can happen again', async () => {
  const stack = await createStack(workspaceOf(actions));
  onTestFinished(() => stack.close());
  const run = async (service, kind, id = kind) =>
    (await service.as('bot').run(`things.${kind}`, { id, amount: 1 })).body;
  const kinds = ['keyed', 'asked', 'bare'];

  const first = await stack.start();
  const saved = await run(first, 'bare', 'saved');
  const DATABASE_URL = await freshDatabase();
  await copyDatabase(stack.databaseUrl, DATABASE_URL);
  for (const kind of kinds) await run(first, kind);
  await first.kill();

  const restored = await stack.start({ env: { DATABASE_URL } });
  expect(await run(restored, 'bare', 'saved')).toMatchObject({ id: saved.id, replayed: true });
  for (const kind of kinds) expect(await run(restored, kind)).toMatchObject({ status: 'succeeded', replayed: false });
  expect(['saved', ...kinds].map((id) => effectsOn(stack.sandbox, id).length)).toEqual([1, 1, 1, 2]);
});
