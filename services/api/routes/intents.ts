import type { ActionSummary } from '../../contract/operations.ts';
import type { Action } from '../../kernel/catalog.ts';
import { actionsFor } from '../../kernel/visibility.ts';
import { readJson } from '../body.ts';
import type { Api, App } from '../context.ts';
import { idempotencyKey, traceparent, waitSeconds } from '../headers.ts';
import { json } from '../reply.ts';
import { anyone, guarded } from '../route.ts';
import { submitIntent } from '../submit.ts';

export function intentRoutes(app: App, api: Api): void {
  app.post(
    '/v1/intents',
    guarded(api, ['agent'], async (call, caller) => {
      const { value, bytes } = await readJson(call);
      const answer = await submitIntent(api, caller, value, {
        bytes,
        waitSeconds: waitSeconds(call),
        idempotencyKey: idempotencyKey(call),
        traceparent: traceparent(call),
      });
      if ('dry_run' in answer) return json(answer);
      const headers: Record<string, string> = { location: `/v1/receipts/${answer.id}` };
      if (answer.replayed) headers['idempotent-replayed'] = 'true';
      return json(answer, answer.final ? 200 : 202, headers);
    }),
  );

  app.get(
    '/v1/actions',
    guarded(api, anyone, (_call, { principal, catalog }) =>
      json({ data: actionsFor(principal, catalog).map(summaryOf) }),
    ),
  );
}

export function summaryOf({ name, tool, description, schema, key, cosmetic, guarantee }: Action): ActionSummary {
  return {
    action: name,
    tool,
    description,
    params: schema,
    key: key === 'all' ? key : [...key],
    cosmetic: [...cosmetic],
    guarantee,
  };
}
