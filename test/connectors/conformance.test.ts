import { describe, expect, test } from 'vitest';
import { cases } from './conformance-cases.ts';
import { callOf, opened } from './harness.ts';

/** Long enough to reach the effect on a busy machine: every hang is waited out. */
const hangMs = 1500;

for (const { name, type, arrange, keyed = false, unreadable = {}, skip = false } of cases) {
  describe.skipIf(skip)(name, () => {
    test.each([
      ['success', 'succeeded', 1],
      ['refusal', 'failed', 0],
      ['unreachable', 'retry', 0],
      ['a passed deadline', 'retry', 0],
      ['lost', 'uncertain', 1],
      ['hang', 'uncertain', 1],
      ['huge', unreadable.huge ?? 'succeeded', 1],
      ['broken', unreadable.broken ?? 'succeeded', 1],
    ])('%s: %s, with %i effects', async (situation, outcome, effects) => {
      const { settings, request, count, warmUp } = await arrange(situation);
      const connector = await opened(type, settings);
      if (warmUp && situation === 'hang') await connector.send(warmUp, callOf());

      const call = callOf({ withinMs: { hang: hangMs, 'a passed deadline': -1 }[situation] });
      const reply = await connector.send(request, call);
      expect(reply.outcome, reply.detail).toBe(outcome);
      expect(await count()).toBe(effects);
      expect(reply.detail).toMatch(/^[\w ,:()']{2,60}$/);
      expect(JSON.stringify(reply).length).toBeLessThan(4.1 * 2 ** 20);
      if (situation !== 'hang') expect(reply.detail).not.toMatch(/^no reply/);

      if (!keyed || effects === 0) return;
      expect((await connector.send(request, callOf({ ref: call.ref }))).outcome).toBe('succeeded');
      expect(await count()).toBe(1);
    });

    test('a request for another type fails unsent', async () => {
      const { settings, count } = await arrange('success');
      const foreign = type === 'module' ? { sql: [] } : { input: null };
      expect((await (await opened(type, settings)).send(foreign, callOf())).outcome).toBe('failed');
      expect(await count()).toBe(0);
    });
  });
}
