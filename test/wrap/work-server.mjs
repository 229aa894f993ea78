// A server whose tools do slow, risky or interactive work. `node work-server.mjs <folder>` appends each effect to
// <folder>/effects. `answer` serves one message, for a test that wants another transport.
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const said = (text, more = {}) => ({ content: [{ type: 'text', text }], ...more });

export function workServer(folder, send) {
  const effect = (line) => appendFileSync(join(folder, 'effects'), `${line}\n`);
  const canceled = new Set();
  const asked = new Map();
  const released = async (name = 'go') => {
    while (!existsSync(join(folder, name))) await sleep(10);
  };

  const tools = {
    migrate() {
      const place = `${process.env.DATABASE_URL} in ${process.cwd()}`;
      effect(place);
      return said(`Migrated ${place}.`);
    },
    async run_command(_args, _params, id) {
      effect('command');
      await released();
      return canceled.has(id) ? undefined : said('Exit 0.');
    },
    async purge(_args, _params, id) {
      for (let n = 1; n <= 20; n++) {
        if (n === 5) await released();
        if (canceled.has(id)) return void appendFileSync(join(folder, 'stopped'), '');
        effect(`purged ${n}`);
      }
      return said('Purged.');
    },
    write_file(args) {
      effect(`wrote ${Object.keys(args)}`);
      return said('Written.');
    },
    update_record() {
      effect('updated');
      return said('Request failed with status code 504', { isError: true });
    },
    pay({ idempotency_key }) {
      effect(`paid ${idempotency_key}`);
      return said('Paid.', { structuredContent: { paid: true } });
    },
    async run_checkout({ isSlow }, { requestState }) {
      if (requestState && isSlow) await released();
      if (requestState) return said('Confirmed.', { resultType: 'complete' });
      effect('charged');
      return { resultType: 'input_required', requestState: 'charged' };
    },
    async delete_all(_args, _params, id) {
      const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
      const { action } = await new Promise((resolve) => {
        asked.set(`ask-${id}`, resolve);
        send({ id: `ask-${id}`, method: 'elicitation/create', params });
      });
      if (action === 'accept') effect('deleted');
      return said(action === 'accept' ? 'Deleted.' : 'Canceled.');
    },
    run_job() {
      effect('job');
      return { task: { taskId: 't', status: 'working', pollIntervalMs: 400 } };
    },
  };
  const inputSchema = {
    type: 'object',
    properties: { content: { type: 'string', maxLength: 5e6, pattern: '^[^:]*$' } },
  };

  return async ({ id, method, params = {}, result }) => {
    if (!method) return void asked.get(id)?.(result);
    if (method === 'notifications/cancelled') canceled.add(params.requestId);
    if (id === undefined) return;
    const answers = {
      initialize: () => ({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: {} }),
      'tools/list': () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema })) }),
      'tools/call': () => tools[params.name](params.arguments ?? {}, params, id),
      'tasks/get': () => ({ taskId: 't', status: 'completed' }),
      'tasks/result': () => said('Job done.'),
    };
    const answer = await (answers[method] ?? (() => ({})))();
    if (answer) send({ id, result: answer });
  };
}

if (process.argv[1] === import.meta.filename) {
  const [folder] = process.argv.slice(2);
  const answer = workServer(folder, (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message })));
  for await (const line of createInterface(process.stdin)) {
    appendFileSync(join(folder, 'received'), `${line}\n`);
    answer(JSON.parse(line));
  }
  process.exit(0);
}
