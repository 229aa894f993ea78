import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { follow } from '../../../services/features/feed/copy/follow.ts';
import { verifyLog } from '../../../services/features/feed/copy/verify.ts';
import { sealedLine } from '../../../services/features/feed/kernel/row.ts';
import { copyOnce, keysOf, newCopyPath, transportTo } from '../../support/feed.ts';
import { queryOnce } from '../../support/postgres.ts';
import { hasPostgres } from '../../support/programs.ts';
import { cleanEnv, cliPath, runCli, shortLived } from '../../support/service.ts';
import { createStack } from '../../support/stack.ts';
import { thing, workspaceOf } from '../../support/things.ts';
import { until } from '../../support/until.ts';

const { verifyMerkleInclusion } = createRequire(import.meta.url)('@sigstore/verify/dist/tlog/merkle.js');

describe.runIf(hasPostgres)('a copy of the feed', () => {
  const path = newCopyPath();
  let [stack, service, keys, env, lines] = [];
  const run = async (id, note = 'naïve\t"note"') =>
    (await service.as('bot').run('things.widget', { id, amount: 1, note })).body;
  const textOf = (file) => readFileSync(file, 'utf8');
  function copyOf(text) {
    const other = newCopyPath();
    writeFileSync(other, Array.isArray(text) ? `${text.join('\n')}\n` : text);
    return other;
  }

  beforeAll(async () => {
    stack = await createStack(workspaceOf([thing('widget')]));
    service = await stack.start();
    keys = await keysOf(service);
    env = { INTENTD_URL: service.url, INTENTD_TOKEN: 'viewer-token' };
    for (let page = 0; page < 7; page++) {
      await Promise.all([run(`a${page}`), run(`b${page}`)]);
      await copyOnce(service, path);
    }
    lines = textOf(path).trimEnd().split('\n');
  });
  afterAll(() => stack.close());

  test("sigstore's verifier finds each run in each signed tree", () => {
    const sha = (...parts) => hash('sha256', Buffer.concat(parts), 'buffer');
    const half = (count) => 2 ** Math.ceil(Math.log2(count) - 1);
    const rootOf = (all) =>
      all.length === 1
        ? sha(Buffer.of(0), all[0])
        : sha(Buffer.of(1), rootOf(all.slice(0, half(all.length))), rootOf(all.slice(half(all.length))));
    function pathTo(at, all) {
      if (all.length === 1) return [];
      const [left, right] = [all.slice(0, half(all.length)), all.slice(half(all.length))];
      return at < left.length
        ? [...pathTo(at, left), rootOf(right)]
        : [...pathTo(at - left.length, right), rootOf(left)];
    }
    const leaves = [];
    let open = '';
    for (const line of lines.map((each) => JSON.parse(each))) {
      if (!line.checkpoint) open += sealedLine(line);
      if (line.seals) [leaves[leaves.length], open] = [Buffer.from(open), ''];
      if (!line.checkpoint) continue;
      const { size, root } = JSON.parse(Buffer.from(line.checkpoint.split('.')[1], 'base64url').toString());
      const judge = (canonicalizedBody, logIndex) =>
        verifyMerkleInclusion(
          { canonicalizedBody, inclusionProof: { logIndex, hashes: pathTo(logIndex, leaves) } },
          { logSize: size, logHash: Buffer.from(root, 'hex') },
        );
      leaves.forEach(judge);
      expect(() => judge(Buffer.from('another'), 0)).toThrow('root hash');
    }
    expect(leaves.length).toBeGreaterThanOrEqual(7);
  });

  // Each page is four rows and a checkpoint.
  test.each([
    ['an edited fact', 'edited', 7, () => lines.with(6, lines[6].replace(/"at":\d/, '"at":2'))],
    ['edited content', 'edited', 6, () => lines.with(5, lines[5].replace('naïve', 'naive'))],
    [
      'content taken out with no erasure',
      'edited',
      6,
      () => lines.with(5, lines[5].replace(/\t"content":.*/, '\t"content":null}')),
    ],
    ['a dropped row', 'dropped', 7, () => lines.toSpliced(6, 1)],
    ['the last row dropped', 'dropped', 34, () => lines.toSpliced(33, 1)],
    ['a dropped page', 'dropped', 6, () => lines.toSpliced(5, 5)],
    ['two rows swapped', 'reordered', 6, () => lines.with(5, lines[7]).with(7, lines[5])],
    ['rows swapped between pages', 'reordered', 6, () => lines.with(5, lines[12]).with(12, lines[5])],
    ['a row put in twice', 'added', 7, () => lines.toSpliced(6, 0, lines[5])],
    ['a page put in twice', 'forked', 11, () => lines.toSpliced(10, 0, ...lines.slice(5, 10))],
    ['an edited checkpoint', 'edited', 10, () => lines.with(9, lines[9].replace(/\.eyJ./, '.eyJA'))],
  ])('verify shows %s', async (_name, kind, line, change) => {
    await expect(verifyLog(copyOf(change()), keys, null)).rejects.toMatchObject({ kind, line });
  });

  test('the command verifies offline and against the service, and trusts no other key', async () => {
    const jwks = copyOf(JSON.stringify((await service.as().get('/.well-known/jwks.json')).body));
    const [offline, online] = await Promise.all([
      runCli(['verify', '--log', copyOf(lines.toSpliced(6, 1)), '--jwks', jwks]),
      runCli(['verify', '--log', copyOf(lines.slice(0, 10)), '--json'], { env }),
    ]);
    expect(offline).toMatchObject({ code: 1, stderr: expect.stringContaining('Line 7 of the copy: dropped') });
    expect(JSON.parse(online.stdout)).toMatchObject({ rows: 8, is_behind: true, forks: [] });
    await expect(verifyLog(path, new Set(['other']), null)).rejects.toThrow('None of the trusted keys');
    expect((await verifyLog(copyOf(`${lines.join('\r\n')}\r\n`), keys, null)).rows).toBe(28);
  });

  test('a torn last write is fetched again, and a file that is no copy is left alone', async () => {
    const whole = `${lines.join('\n')}\n`;
    for (const cut of [1, 30, lines.at(-1).length + 1, lines.at(-1).length + 200]) {
      const torn = copyOf(whole.slice(0, -cut));
      await copyOnce(service, torn);
      expect(await verifyLog(torn, keys, null)).toMatchObject({ rows: 28, unsigned_bytes: 0 });
    }
    for (const text of ['notes', 'my\nnotes\n', `${whole}a note\n`]) {
      const other = copyOf(text);
      await expect(copyOnce(service, other)).rejects.toThrow(/not a copy|neither a row/);
      expect(textOf(other)).toBe(text);
    }
  });

  test('the follower outlasts kill -9, keeps a second one out, and erases far back in a large copy', async () => {
    const secret = await run('secret-item', 'plain');
    await Promise.all(Array.from({ length: 7 }, (_, n) => run(`large${n}`, 'x'.repeat(400_000))));
    const args = [...shortLived, cliPath, 'follow', '--out', path];
    const follower = spawn(process.execPath, args, { env: cleanEnv(env), stdio: 'ignore' });
    onTestFinished(() => void follower.kill('SIGKILL'));
    await until(() => statSync(`${path}.work/index`).size > 0, { timeoutMs: 60_000 });
    await expect(copyOnce(service, path)).rejects.toThrow('Another "intentd follow"');
    follower.kill('SIGKILL');
    await once(follower, 'exit');
    appendFileSync(`${path}.work/index`, '{"from":');

    await service.as('boss').post(`/v1/receipts/${secret.id}/erase`);
    const before = textOf(path);
    expect(before).toContain('secret-item');
    await copyOnce(service, path);
    const after = textOf(path);
    expect(after.includes('secret-item')).toBe(false);
    expect((await verifyLog(path, keys, transportTo(service))).is_behind).toBe(false);

    // Killed in the middle of overwriting: the first bytes of the content are gone, and the rest is still there.
    const at = after.indexOf('"content":null  ') + 20;
    const half = copyOf(after.slice(0, at) + before.slice(at, at + 150) + after.slice(at + 150));
    await verifyLog(half, keys, null);
    await copyOnce(service, half);
    expect(textOf(half).startsWith(after)).toBe(true);
  });

  test('the follower goes on through an outage', async () => {
    const [said, stop, real] = [[], new AbortController(), transportTo(service)];
    let send = transportTo({ url: stack.sandbox.url });
    stack.sandbox.fault({ do: 'status', when: 'before', status: 503, path: '/v1/events/copy' });
    const other = copyOf(lines);
    const say = (text) => {
      send = real;
      if (said.push(text) === 2) stop.abort();
    };
    const end = await follow((call) => send(call), other, { signal: stop.signal, say });
    expect(said).toEqual([expect.stringContaining('unavailable'), expect.stringContaining('Following')]);
    expect(end.position).toBeGreaterThan(28);
  });

  test('a row that was changed in the ledger shows, with the copy and without', async () => {
    const { receipt } = JSON.parse(lines[0]);
    const change = (set) => queryOnce(stack.databaseUrl, `update intentd.intents set ${set} where id = '${receipt}'`);
    await change(`params = '{"amount":900}'`);
    await expect(verifyLog(path, keys, transportTo(service))).rejects.toThrow(
      'The ledger itself does not verify: edited',
    );
    await change(`agent = 'other'`);
    await expect(verifyLog(path, keys, transportTo(service))).rejects.toMatchObject({ kind: 'forked', line: 1 });
    await expect(copyOnce(service, newCopyPath())).rejects.toThrow('does not verify');
  });
});
