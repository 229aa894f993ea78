import { execFileSync } from 'node:child_process';
import { utimesSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { callOf, opened, scratchFile, specOf } from './harness.ts';

const withLookup = { ownLookup: { absentAfterMs: null } };
const moduleOf = (source, spec = {}) => opened('module', { path: scratchFile('own.mjs', source) }, spec);
const send = (connector, input = null, call = {}) => connector.send({ input }, callOf(call));

test('execute gets a copy of the input and the ref, and its result becomes plain JSON', async () => {
  const connector = await moduleOf(`export const execute = (input, { ref }) => {
    input.amount = 0;
    return { outcome: 'succeeded', detail: 'booked', result: { ref, id: 2n ** 64n, at: new Date(0) } };
  }`);
  const input = { amount: 5 };
  expect(await send(connector, input, { ref: 'abc' })).toMatchObject({
    detail: 'booked',
    response: { status: 200, body: { ref: 'abc', id: '18446744073709551616', at: '1970-01-01T00:00:00.000Z' } },
  });
  expect(input).toEqual({ amount: 5 });
});

test.each([
  'throw new TypeError("key hunter2")',
  'throw null',
  'return',
  'return { outcome: "ok" }',
  'return { outcome: "retry", retryAfterMs: "soon" }',
  'return { get outcome() { throw new Error("hunter2") } }',
])('%s is uncertain', async (body) => {
  const reply = await send(await moduleOf(`export function execute() { ${body} }`));
  expect(reply.outcome).toBe('uncertain');
  expect(JSON.stringify(reply)).not.toContain('hunter2');
});

test('the signal is aborted at the deadline, and a later rejection harms nothing', async () => {
  const connector = await moduleOf(`let aborted = false;
    export const execute = (wait, { signal }) => wait
      ? new Promise((_, reject) => signal.addEventListener('abort', () => reject(aborted = true)))
      : { outcome: 'succeeded', result: aborted };`);
  expect((await send(connector, true, { withinMs: 200 })).outcome).toBe('uncertain');
  expect((await send(connector, false)).response.body).toBe(true);
});

test('lookup sees what was accepted, and proves nothing when it throws or is malformed', async () => {
  const source = `export const execute = () => {};
    export const lookup = (outcome, { accepted }) => ({ outcome, result: accepted.job });`;
  const connector = await moduleOf(source, withLookup);
  const lookUp = (input, accepted) => connector.lookup({ input }, callOf({ firstSentAt: 0, accepted }));
  const accepted = { status: 202, headers: {}, body: { job: 7 } };
  expect(await lookUp('found', accepted)).toEqual({ outcome: 'found', detail: 'found', result: 7 });
  expect((await lookUp('absent', accepted)).outcome).toBe('absent');
  expect(await lookUp('absent', null)).toMatchObject({ outcome: 'inconclusive', answered: false });
  expect(await lookUp('gone', accepted)).toMatchObject({ outcome: 'inconclusive', answered: false });
});

test('a module that cannot serve is refused on opening, and taken once it is mended', async () => {
  await expect(moduleOf('export const run = 1')).rejects.toThrow(/no function named execute/);
  await expect(moduleOf('export function execute() {}', withLookup)).rejects.toThrow(/no function named lookup/);
  const path = scratchFile('own.mjs', 'throw new Error("no such setting")');
  await expect(opened('module', { path })).rejects.toThrow(/cannot be loaded: Error: no such setting/);
  writeFileSync(path, 'export default { execute: () => ({ outcome: "succeeded" }) }');
  utimesSync(path, 1, 1);
  expect((await send(await opened('module', { path }))).outcome).toBe('succeeded');
});

test('opening one type loads no library of another', () => {
  const path = scratchFile('own #1.mjs', 'export function execute() {}');
  const hook = `export const resolve = (name, context, next) =>
    /^(nodemailer|postgres|undici|standardwebhooks|@modelcontextprotocol)/.test(name) ? Promise.reject(name) : next(name, context)`;
  const program = `import { register } from 'node:module';
    register('data:text/javascript,' + encodeURIComponent(${JSON.stringify(hook)}));
    const { openConnector } = await import('./dist/connectors/open.js');
    await import('./dist/features/notices/webhook.js');
    await openConnector(${JSON.stringify(specOf('module', { path }))});
    console.log(await openConnector(${JSON.stringify(specOf('sql', {}))}).catch(String));`;
  expect(`${execFileSync(process.execPath, ['--input-type=module', '-e', program])}`).toBe('postgres\n');
});
