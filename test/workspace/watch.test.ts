import { mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import { loadWorkspace } from '../../services/workspace/load.ts';
import { watchWorkspace } from '../../services/workspace/watch.ts';
import { until } from '../support/until.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { CHARGE, charge, env, POLICY, policy, shop } from './shop.ts';

const options = { env, secrets: 'all' };
const withMax = (max) => policy.replace('max: 200000', `max: ${max}`);

/** `offered` gets the daily limit of each catalog that adopt is called with. */
async function watch({ onTestFinished }, dir = writeWorkspace(shop), adopt = async () => []) {
  const offered = [];
  const reports = [];
  const watcher = watchWorkspace(dir, options, {
    current: (await loadWorkspace(dir, options)).catalog,
    adopt(catalog) {
      offered.push(catalog.limits[0]?.max().value);
      return adopt(catalog);
    },
    report: (errors) => reports.push(errors?.map(({ message }) => message) ?? null),
  });
  onTestFinished(() => watcher.close());
  return { dir, offered, reports, watcher, write: (text) => writeWorkspace({ [POLICY]: text }, dir) };
}

test.concurrent('an edit is taken up by itself, once, even when it keeps the size', async (context) => {
  const { offered, reports, watcher, write } = await watch(context);
  write(withMax(300000));
  await until(() => offered.length > 0);
  write(withMax(300000));
  await watcher.reloadNow();
  context.expect({ offered, reports }).toEqual({ offered: [300000], reports: [] });
});

test.concurrent('a bad edit is reported once, and going back clears it without a swap', async (context) => {
  const { offered, reports, watcher, write } = await watch(context);
  write(policy.replace('when:', 'wehn:'));
  await until(() => reports.length > 0);
  await watcher.reloadNow();
  write(policy);
  await until(() => reports.length > 1);
  context
    .expect({ offered, reports })
    .toEqual({ offered: [], reports: [['Unknown key "wehn". Did you mean "when"?'], null] });
});

test.concurrent('a file that is written slowly is not taken up half way, though its first half is valid', async (context) => {
  const { offered, write } = await watch(context);
  const text = withMax(7);
  write(text.slice(0, text.indexOf('limits:')));
  // The writer stalls for longer than an ordinary edit has to stand still.
  await sleep(1200);
  write(text);
  await until(() => offered.length > 0);
  context.expect(offered).toEqual([7]);
});

test.concurrent('a file that stays truncated never replaces the last good one', async (context) => {
  const { offered, reports, watcher, write } = await watch(context);
  for (const length of [0, policy.length - 3]) {
    write(policy.slice(0, length));
    await watcher.reloadNow();
  }
  context.expect(offered).toEqual([]);
  context.expect(reports.flat().join()).toMatch(/The file is empty.*looks cut short/);
});

test.concurrent('deleting the last entries of a file on purpose is an edit like any other', async (context) => {
  const { offered, write } = await watch(context);
  write(policy.slice(0, policy.indexOf('limits:')));
  await until(() => offered.length > 0);
  context.expect(offered).toEqual([undefined]);
});

test.concurrent("the swap of a ConfigMap's ..data link is noticed", async (context) => {
  const { [POLICY]: _, ...rest } = shop;
  const dir = writeWorkspace({ ...rest, 'policies/..v1/main.yaml': policy, 'policies/..v2/main.yaml': withMax(5) });
  symlinkSync('..v1', join(dir, 'policies/..data'));
  symlinkSync('..data/main.yaml', join(dir, POLICY));
  const { offered, reports } = await watch(context, dir);
  symlinkSync('..v2', join(dir, 'policies/..data_tmp'));
  renameSync(join(dir, 'policies/..data_tmp'), join(dir, 'policies/..data'));
  await until(() => offered.length > 0);
  context.expect({ offered, reports }).toEqual({ offered: [5], reports: [] });
});

test.concurrent('a throw and a refusal of adopt are tried again without an edit', async (context) => {
  const answers = [
    () => Promise.reject(new Error('no database')),
    async () => [{ file: POLICY, line: 1, column: 1, message: 'Run a rekey.' }],
    async () => [],
  ];
  const { offered, reports, write } = await watch(context, undefined, () => answers.shift()());
  write(withMax(1));
  await until(() => reports.length === 3);
  context.expect(offered).toEqual([1, 1, 1]);
  context.expect(reports).toEqual([[context.expect.stringContaining('no database')], ['Run a rekey.'], null]);
});

test.concurrent('a workspace that vanishes leaves the last good one, and a closed watcher does nothing', async (context) => {
  const { dir, offered, reports, watcher } = await watch(context);
  rmSync(dir, { recursive: true });
  await watcher.reloadNow();
  await watcher.close();
  mkdirSync(dir);
  writeWorkspace({ ...shop, [POLICY]: withMax(1) }, dir);
  await watcher.reloadNow();
  context
    .expect({ offered, reports })
    .toEqual({ offered: [], reports: [[context.expect.stringContaining('no such file')]] });
});

test.concurrent('an edited schema is enforced after a reload', async (context) => {
  let action;
  const { dir, watcher } = await watch(context, undefined, async ({ actions }) => {
    action = actions.get('payments.charge');
    return [];
  });
  writeWorkspace({ [CHARGE]: charge.replace('minimum: 1', 'minimum: 9') }, dir);
  await watcher.reloadNow();
  const { errors } = action.prepare({ order_id: 'a', customer: 'b', amount: 5, currency: 'usd' });
  context.expect(errors).toMatchObject([{ pointer: '/params/amount' }]);
});
