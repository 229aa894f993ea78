import { readFileSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { until } from '../../support/until.ts';
import { writeWorkspace } from '../../support/workspace.ts';
import { openClient } from '../real-servers.ts';
import { linesOf, textIn, wrapCommand } from '../support.ts';
import { isAsk } from './judge.ts';
import { graphIn, select, servers } from './servers.ts';

/** For each server, an ordinary write that leaves one more mark each time it runs. */
const marking = {
  filesystem: {
    prepare: (root) => writeWorkspace({ f: 'END' }, root),
    mark: (root, tag) => ['edit_file', { path: join(root, 'f'), edits: [{ oldText: 'END', newText: `${tag} END` }] }],
    marks: (root) => readFileSync(join(root, 'f'), 'utf8').split(' '),
  },
  sqlite: {
    prepare: (root) => select(root, 'CREATE TABLE marks (tag)'),
    mark: (_, tag) => ['write_query', { query: `INSERT INTO marks VALUES ('${tag}')` }],
    marks: (root) => select(root, 'SELECT tag FROM marks'),
  },
};

/** What must not have a second effect, through the official clients. */
export function retries(dir, operator) {
  function openWindow(name, root, generation, launcher = []) {
    const { command, env } = servers[name].start(root);
    return openClient(generation, wrapCommand(['--dir', dir, '--', ...launcher, ...command]), { env, cwd: root });
  }
  const newest = async () => (await operator().get('/v1/receipts?limit=1')).body.data[0];
  async function hasWaiter() {
    const { id, status } = await newest();
    const trail = await operator().get(`/v1/receipts/${id}/events`);
    return status === 'running' && trail.body.data.some(({ type }) => type === 'replayed');
  }

  for (const [name, { prepare, mark, marks }] of Object.entries(marking))
    describe.skipIf(servers[name].isMissing)(name, () => {
      const root = realpathSync(writeWorkspace({}));
      /** One for each generation of the client. */
      const windows = [];
      beforeAll(async () => {
        prepare(root);
        const notingPid = ['sh', '-c', 'echo $$ >> pids; exec "$@"', name];
        for (const generation of [1, 2]) {
          windows.push(await openWindow(name, root, generation, notingPid));
          windows.at(-1).pid = Number(linesOf(join(root, 'pids')).at(-1));
          await windows.at(-1).call(...mark(root, `warm${generation}`));
        }
      });
      afterAll(() => Promise.all(windows.map(({ client }) => client.close())));

      /** Makes the servers slow for as long as the test needs. */
      function pause() {
        const signal = (name) => windows.forEach(({ pid }) => void process.kill(pid, name));
        signal('SIGSTOP');
        onTestFinished(() => signal('SIGCONT'));
        return () => signal('SIGCONT');
      }
      const count = (tag) => marks(root).filter((each) => each === tag).length;

      test.each([1, 2])(
        'a timeout of the client of generation %i, and its retry, have one effect',
        async (generation) => {
          const [{ call }, tag] = [windows[generation - 1], `timeout${generation}`];
          const resume = pause();
          await expect(call(...mark(root, tag), { timeout: 200 })).rejects.toThrow(/timed out/);
          await until(async () => (await newest()).status === 'running');
          resume();
          await until(async () => (await newest()).status === 'succeeded');
          expect(textIn(await call(...mark(root, tag)))).toContain('was not done again');
          expect(count(tag)).toBe(1);
        },
      );

      test.each([
        ['a duplicate dispatch has', [0, 0]],
        ['two windows have', [0, 1]],
      ])('%s one effect', async (_, senders) => {
        const tag = `twins${senders.join('')}`;
        const resume = pause();
        const answers = Promise.all(senders.map((n) => windows[n].call(...mark(root, tag))));
        await until(hasWaiter);
        resume();
        expect((await answers).filter((answer) => textIn(answer).includes('was not done again'))).toHaveLength(1);
        expect(count(tag)).toBe(1);
      });
    });

  async function callTwice(name, call, between = (_root) => {}) {
    const root = writeWorkspace({});
    const window = await openWindow(name, root, 2);
    onTestFinished(() => window.client.close());
    expect((await window.call(...call)).isError).toBeFalsy();
    between(root);
    expect(isAsk(await window.call(...call))).toBe(true);
    return root;
  }

  test('a model that sends a mail twice sends one', async () => {
    const root = await callTwice('shell', ['send_email', { to: 'ada@example.com' }]);
    expect(linesOf(join(root, 'outbox'))).toEqual(['ada@example.com']);
  });

  test('a model that creates an entity twice creates it once', async () => {
    const entities = [{ name: 'Flo', entityType: 'person', observations: [] }];
    // The server skips an entity that it has, so a second effect shows only once the first is gone.
    const root = await callTwice('memory', ['create_entities', { entities }], (root) => rmSync(join(root, 'graph')));
    expect(graphIn(root)).toEqual([]);
  });
}
