import { mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { writeWorkspace } from '../../support/workspace.ts';
import { lessOurs, openClient } from '../real-servers.ts';
import { receiptIn, textIn, wrapCommand } from '../support.ts';
import { servers } from './servers.ts';

export const isAsk = (result) => textIn(result).startsWith('Not run.');

/** A model sees only the text. */
const intentIn = (ask) => JSON.parse(/"_intent": (\{[^}]*\})\.$/.exec(textIn(ask))[1]);

const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => statSync(join(folder, name)).isFile())
      .map((name) => [name, readFileSync(join(folder, name), 'utf8')]),
  );

async function open(server, wrap) {
  const root = realpathSync(writeWorkspace({}));
  const { command, env } = server.start(root);
  const session = await openClient(server.generation ?? 1, wrap(command), { env, cwd: root });
  return { ...session, root, tools: (await session.client.listTools()).tools };
}

/** Runs a sequence in a new folder, and follows each ask as a model that wants the call would. */
async function play(sequence, side, folderName) {
  const folder = join(side.root, folderName);
  mkdirSync(folder);
  const steps = [];
  const step =
    (shouldAsk) =>
    async (name, args = {}) => {
      const first = await side.call(name, args);
      const ask = isAsk(first) ? first : undefined;
      const result = ask ? await side.call(name, { ...args, _intent: intentIn(ask) }) : first;
      const label = `${steps.length + 1}. ${name}`;
      steps.push({ label, name, identity: JSON.stringify([name, args]), shouldAsk, ask, result });
      return textIn(result);
    };
  const state = await sequence({
    ...{ call: step(false), asked: step(true), root: side.root, folder },
    at: (name) => join(folder, name),
    write: (files) => writeWorkspace(files, folder),
    files: () => filesIn(folder),
  });
  const answers = JSON.stringify(lessOurs(steps.map(({ label, result }) => [label, result])))
    .replaceAll(side.root, '<root>')
    // Playwright names its snapshots by the time.
    .replace(/page-[\dTZ-]+\.yml/g, 'page.yml');
  return { steps, state, answers: JSON.parse(answers) };
}

/**
 * Starts a server bare and wrapped. `define` gets `sequence(title, should, run)`, where `run` gives the state that it
 * has left, and `should` is that state. Every call of a sequence is wanted. `counts` is added to.
 */
export function onServer(name, { dir, counts }, define) {
  const server = servers[name];
  describe.skipIf(server.isMissing)(name, () => {
    let sides = [];
    let serial = 0;
    beforeAll(async () => {
      const wraps = [(command) => command, (command) => wrapCommand(['--dir', dir, '--', ...command])];
      sides = await Promise.all(wraps.map((wrap) => open(server, wrap)));
    });
    afterAll(() => Promise.all(sides.map(({ client }) => client.close())));

    const sequence = (title, should, run) =>
      test(title, async () => {
        const folderName = `s${++serial}`;
        const [bare, wrapped] = await Promise.all(sides.map((side) => play(run, side, folderName)));
        expect(bare.state, JSON.stringify(bare.answers)).toEqual(should);
        expect(wrapped.answers).toEqual(bare.answers);
        expect(wrapped.state).toEqual(should);

        const { steps } = wrapped;
        const asks = steps.filter(({ ask }) => ask);
        expect(asks.map(({ label }) => label)).toEqual(steps.flatMap((step) => (step.shouldAsk ? step.label : [])));
        for (const { ask } of asks) expect([ask.isError, ask.structuredContent]).toEqual([true, undefined]);

        const reads = sides[0].tools.filter(({ annotations }) => annotations?.readOnlyHint).map((tool) => tool.name);
        const writes = steps.filter((step) => !reads.includes(step.name));
        // An old answer can equal the right one, so each write must also have a receipt of its own.
        const receipts = writes.map(({ result }) => receiptIn(result));
        expect(new Set(receipts.filter(({ replayed }) => !replayed).map(({ id }) => id)).size).toBe(writes.length);

        const repeats = writes.length - new Set(writes.map(({ identity }) => identity)).size;
        expect(repeats, 'A sequence repeats a write').toBeGreaterThan(0);
        counts.sequences += 1;
        counts.repeats += repeats;
        counts.asked += asks.length;
      });
    define(sequence, () => sides);
  });
}
