import { afterAll, beforeAll, describe } from 'vitest';
import { createStack, modes } from '../support/stack.ts';
import { flows } from './undo/flows.ts';
import { order } from './undo/order.ts';
import { overlaps } from './undo/overlaps.ts';
import { plans } from './undo/plans.ts';
import { setters } from './undo/setters.ts';
import { undos } from './undo/undos.ts';
import { workspace } from './undo/workspace.ts';

for (const { mode, available } of modes) {
  describe.skipIf(!available)(`undo on ${mode}`, () => {
    const it = {};

    beforeAll(async () => {
      const stack = await createStack(workspace, { mode });
      const { as } = await stack.start();
      Object.assign(it, { stack, sandbox: stack.sandbox, bot: as('bot'), other: as('other'), boss: as('boss') });
    });
    afterAll(() => it.stack?.close());

    for (const part of [undos, setters, plans, overlaps, order, flows]) describe(part.name, () => part(it));
  });
}
