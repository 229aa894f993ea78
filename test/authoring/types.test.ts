import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli } from '../support/service.ts';
import { compileProject } from '../support/typecheck.ts';
import { writeWorkspace } from '../support/workspace.ts';

const infra = { principals: [], connectors: { shop: { type: 'http', url: 'https://shop.example' } } };
const params = {
  type: 'object',
  required: ['id', 'lines'],
  properties: {
    id: { type: 'string', description: 'Ends a comment */ early' },
    currency: { enum: ['usd', 'eur'] },
    'gift-note': { type: ['string', 'null'] },
    lines: { type: 'array', items: { $ref: '#/$defs/line' } },
    tags: { type: 'object', additionalProperties: { type: 'integer' } },
    to: { anyOf: [{ type: 'string' }, { type: 'array', items: { type: 'string' } }] },
  },
  $defs: { line: { type: 'object', properties: { parts: { type: 'array', items: { $ref: '#/$defs/line' } } } } },
};
const action = { action: 'orders.place', params, key: ['id'], execute: { connector: 'shop', request: {} } };
const undoable = {
  ...action,
  action: 'orders.hold',
  undo: { action: 'orders.place', params: { id: '${params.id}', lines: [] } },
};

const program = `
import { createClient } from 'intentd/client';
import type { Actions } from './actions.mjs';

const client = createClient<Actions>({ url: '', token: '' });
const action = 'orders.place';
const good = { id: 'a', lines: [{ parts: [{ parts: [] }] }] };
const { data, problem } = await client.run({ action, params: { ...good, 'gift-note': null, tags: { a: 1 }, to: ['b'] } });
const outcome: string = problem ? problem.code : data.status;
// @ts-expect-error
client.run({ action: 'orders.plaice', params: good });
// @ts-expect-error
client.run({ action, params: { id: 'a' } });
// @ts-expect-error
client.run({ action, params: { ...good, currency: 'gbp' } });
// @ts-expect-error
client.run({ action, params: { ...good, lines: [{ parts: [{ stray: 1 }] }] } });
// @ts-expect-error
client.run({ action, params: { ...good, tags: { a: 'one' } } });
// @ts-expect-error
if (problem?.code === 'no_such_code') outcome;

const { data: plan } = await client.runPlan({ key: 'k', on_stop: 'undo', steps: [{ id: 'a', action, params: good, keep: true }] });
if (plan?.status === 'undone' && plan.undos[0]?.receipt?.supersession?.kind === 'redone') outcome;
const { data: undone } = await client.undoFlow('f', { agent: 'bot', through: 'rcpt_1' }, { wait: 5 });
if (undone?.left[0]?.reason === 'no_undo' && data?.undoable) client.undo(data.id);
// @ts-expect-error
client.undo('rcpt_1', { through: 'rcpt_2' });
`;

test('the types accept right calls and refuse wrong ones', async () => {
  const dir = writeWorkspace({
    'infra/intentd.yaml': infra,
    'schemas/a.yaml': action,
    'schemas/b.yaml': undoable,
    'program.mts': program,
  });
  expect(await runCli(['types', '--dir', dir, '--out', join(dir, 'actions.mts')])).toMatchObject({ code: 0 });
  expect(readFileSync(join(dir, 'actions.mts'), 'utf8')).toContain('/** Undone by orders.place. */');
  expect(compileProject(dir, { noEmit: true })).toBe('');
});

test('a workspace that does not load gives its errors and no types', async () => {
  const dir = writeWorkspace({ 'infra/intentd.yaml': infra, 'schemas/a.yaml': { ...action, key: ['di'] } });
  const result = await runCli(['types', '--dir', dir]);
  expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('schemas/a.yaml:') });
});
