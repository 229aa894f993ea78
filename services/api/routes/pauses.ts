import { Pause, PauseList, PauseRequest } from '../../contract/operations.ts';
import { problem } from '../../contract/problem.ts';
import { restoredAdvice } from '../../kernel/gap/doubt.ts';
import { mismatchIn, unknownNames } from '../../kernel/policy/pauses.ts';
import {
  activePausesMax,
  coversUnfinished,
  createPause,
  liftPause,
  listPauses,
} from '../../ledger/execution/pauses.ts';
import { isId } from '../../ledger/ids.ts';
import { conform, readJson } from '../body.ts';
import type { Api } from '../context.ts';
import { json, refuse } from '../reply.ts';
import { idOf, type Route } from '../route.ts';
import { gives } from '../route-shapes.ts';

export function pauseRoutes({ ledger }: Api): Route[] {
  return [
    {
      id: 'listPauses',
      method: 'GET',
      path: '/v1/pauses',
      roles: ['operator', 'viewer'],
      tag: 'operations',
      summary: 'List the pauses in force.',
      replies: gives(PauseList, 'The pauses.'),
      async handle(_call, { principal }) {
        return json({ data: await listPauses(ledger, principal.tenant) });
      },
    },
    {
      id: 'createPause',
      method: 'POST',
      path: '/v1/pauses',
      roles: ['operator'],
      tag: 'operations',
      summary: 'Stop sending for matching intents, which are still accepted. For operators.',
      body: PauseRequest,
      replies: gives(Pause, 'The pause.'),
      async handle(call, { principal, catalog }) {
        const request = conform(PauseRequest, (await readJson(call)).value);
        const errors = unknownNames(request, principal, catalog);
        const mismatch = errors.length === 0 && mismatchIn(request, catalog);
        // An intent that was admitted under an earlier workspace may still be sent.
        if (mismatch && !(await coversUnfinished(ledger, request, principal))) errors.push(mismatch);
        if (errors[0]) return refuse(problem('invalid_params', errors[0].detail, { errors }));

        const pause = await createPause(ledger, request, principal);
        if (!pause)
          return refuse(problem('too_large', `There are ${activePausesMax} pauses already. Lift some first.`));
        const { id, action, agent, connector } = pause;
        ledger.log.info({ pause: id, action, agent, connector, by: principal.id }, 'Paused');
        return json(pause);
      },
    },
    {
      id: 'deletePause',
      method: 'DELETE',
      path: '/v1/pauses/{id}',
      roles: ['operator'],
      tag: 'operations',
      summary: 'Lift a pause. For operators.',
      replies: gives(Pause, 'The pause that was lifted.'),
      async handle(call, { principal }) {
        const pause = isId('pause', idOf(call)) ? await liftPause(ledger, idOf(call), principal) : null;
        if (!pause) {
          await ledger.marks.refreshGap();
          if (ledger.marks.gap?.pause) return refuse(problem('forbidden', restoredAdvice));
          return refuse(problem('not_found', 'There is no such pause that you may lift.'));
        }
        ledger.log.info({ pause: pause.id, by: principal.id }, 'Resumed');
        return json(pause);
      },
    },
  ];
}
