import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectByHand } from '../../support/postgres.ts';
import { hasPostgres } from '../../support/programs.ts';
import { createStack } from '../../support/stack.ts';
import { allowAll, thing, undoneBy, workspaceOf } from '../../support/things.ts';
import { until } from '../../support/until.ts';

const secret = `whsec_${Buffer.alloc(24, 7).toString('base64')}`;
const hold = { id: 'large', actions: ['*'], when: 'params.amount > 100', effect: 'review', reason: 'It is large.' };
const notify = [
  { on: ['held'], url: '${env.HOOKS}/dead' },
  { on: ['held', 'unknown', 'superseded'], url: '${env.HOOKS}/PATH-SECRET', secret: '${env.HOOK_SECRET}' },
];
const widget = thing('widget', { sensitive: ['note'], execute: { connector: 'bare' }, ...undoneBy('cancel') });
const files = workspaceOf([widget, thing('cancel')], {
  rules: [allowAll, hold],
  notify,
});

describe.runIf(hasPostgres)('notify', () => {
  const received = [];
  const statuses = [];
  let stack;
  let server;
  let sql;
  let bot;
  let executors;

  const about = (id) => received.filter(({ payload }) => payload.data.id === id);
  const waiting = async (id) => (await sql`select from intentd.notices where intent_id = ${id}`).length;

  beforeAll(async () => {
    server = createServer(async (request, response) => {
      if (request.url === '/dead') return;
      const body = await text(request);
      received.push({ headers: request.headers, body, payload: JSON.parse(body) });
      response.writeHead(statuses.shift() ?? 204).end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    stack = await createStack(files, { env: { LOG_LEVEL: 'debug' } });
    bot = (await stack.start({ role: 'api' })).as('bot');
    sql = connectByHand(stack.databaseUrl, { max: 1 });
  });
  afterAll(async () => {
    await Promise.all([sql.end(), stack.close()]);
    server.close().closeAllConnections();
  });

  test('what was held while no executor ran is told once by two of them, beside a target that hangs', async () => {
    const submit = (_, n) => bot.submit('things.widget', { id: `early-${n}`, amount: 500 });
    const ids = (await Promise.all(Array.from({ length: 60 }, submit))).map(({ body }) => body.id);
    await sql`
      insert into intentd.notices (target, intent_id, event, created_at)
      values ('removed', 'long ago', 'held', now() - interval '73 hours'), ('removed', 'lately', 'held', now())`;

    const env = { HOOKS: `http://127.0.0.1:${server.address().port}`, HOOK_SECRET: secret };
    executors = await Promise.all([1, 2].map(() => stack.start({ role: 'executor', env })));
    // One row is left for each: that of the target that hangs.
    await until(async () => (await sql`select from intentd.notices where target <> 'removed'`).length === ids.length);
    expect(received.map(({ payload }) => payload.data.id).sort()).toEqual(ids.sort());
    expect(new Set(received.map(({ headers }) => headers['webhook-id'])).size).toBe(ids.length);
    const idle = await sql`select from pg_stat_activity
      where datname = current_database() and state = 'idle in transaction' and query like '%notices%'`;
    expect(idle).toHaveLength(0);
  });

  test('old notices are given up on, those of a removed target too', async () => {
    await until(async () => (await waiting('long ago')) === 0);
    expect(await waiting('lately')).toBe(1);
    const { body } = await executors[0].as('viewer').get('/metrics');
    expect(body).toContain('\nintentd_notices_undelivered 60\n');
  });

  test('a notice is signed, masked, and sent again under the same id until it is taken', async () => {
    statuses.push(500, 404);
    const params = { id: 'CONTENT-id', amount: 500, note: 'CONTENT-sensitive' };
    const { id } = (await bot.submit('things.widget', params, { reason: 'As CONTENT-sensitive asked.' })).body;
    await until(async () => (await waiting(id)) === 1);

    const tries = about(id);
    expect(tries).toHaveLength(3);
    expect(new Set(tries.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
    const { body, headers } = tries[2];
    expect(new Webhook(secret).verify(body, headers)).toMatchObject({
      type: 'intent.held',
      text: expect.stringContaining('It is large.'),
      data: { id, status: 'held', params: { id: 'CONTENT-id', note: '[masked]' } },
    });
    expect(body).not.toContain('CONTENT-sensitive');
  });

  test('a success that is undone is told once, with what undid it', async () => {
    const { id } = (await bot.run('things.widget', { id: 'undone', amount: 1, note: 'CONTENT-sensitive' })).body;
    const undo = (await bot.post(`/v1/receipts/${id}/undo?wait=30`, {})).body;
    await until(async () => (await waiting(id)) === 0);
    expect(about(id).map(({ payload }) => payload)).toMatchObject([
      {
        type: 'intent.superseded',
        text: expect.stringContaining(`(undone) by \`${undo.id}\``),
        data: { status: 'succeeded', superseded_by: undo.id, params: { note: '[masked]' } },
      },
    ]);
  });

  test("the executor's own changes are told, and its log holds no content or secret", async () => {
    stack.sandbox.fault({ do: 'drop', when: 'after' });
    const { id } = (await bot.run('things.widget', { id: 'CONTENT-lost', amount: 1 })).body;
    expect(await until(() => about(id)[0]?.payload.type)).toBe('intent.unknown');

    const log = () => executors.map((executor) => executor.output()).join('');
    await until(() => log().includes('Intent unknown') && log().includes('A notice was not taken'));
    expect(log()).not.toMatch(/CONTENT|PATH-SECRET|whsec_/);
  });
});
