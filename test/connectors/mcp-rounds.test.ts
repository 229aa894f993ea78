import { expect, test } from 'vitest';
import { mcpOverHttp } from './counterparts/mcp.ts';
import { callOf, opened, sendJson } from './harness.ts';

const more = (requestState) => ({ resultType: 'input_required', requestState });
const done = { resultType: 'complete', content: [{ type: 'text', text: 'Paid.' }] };
const question = { method: 'elicitation/create', params: { message: 'Sure?', requestedSchema: { type: 'object' } } };

/** Each call is answered with the next of `answers`, or the last: a result, an HTTP status, or an `error`. */
async function send(answers, withinMs = 10_000) {
  const calls = [];
  const { settings, requests } = await mcpOverHttp({
    intercept(response) {
      const { id, params } = JSON.parse(requests.at(-1).body);
      const answer = answers[calls.push(params) - 1] ?? answers.at(-1);
      if (typeof answer === 'number') response.writeHead(answer).end();
      else sendJson(response, 200, { jsonrpc: '2.0', id, ...(answer.error ? answer : { result: answer }) });
      return true;
    },
  });
  const call = callOf({ withinMs });
  const reply = await (await opened('mcp', settings)).send({ tool: { name: 'pay', arguments: { to: 'ada' } } }, call);
  return { reply, calls, ref: call.ref };
}

test('a result with only a requestState is continued, with that state and the same arguments', async () => {
  const { reply, calls, ref } = await send([more('one'), more(''), done]);
  expect(reply).toMatchObject({ outcome: 'succeeded', response: { body: { content: done.content } } });
  expect(calls.map(({ requestState }) => requestState)).toEqual([undefined, 'one', '']);
  for (const call of calls) expect(call).toMatchObject({ arguments: { to: 'ada' }, _meta: { 'intentd/ref': ref } });
});

test.each([
  ['a 429', 429],
  ['a 401', 401],
  ['"no such tool"', { error: { code: -32602, message: 'Unknown tool: pay' } }],
  ["a tool's error", { ...done, isError: true }],
])('after a first round, %s is uncertain, with no response that could prove otherwise', async (_, answer) => {
  const { reply, calls } = await send([more('one'), answer]);
  expect([reply.outcome, reply.response, calls.length]).toEqual(['uncertain', undefined, 2]);
});

test('a question is not answered, and leaves doubt', async () => {
  const { reply, calls } = await send([{ ...more('one'), inputRequests: { sure: question } }, done]);
  expect([reply.outcome, reply.detail, calls.length]).toEqual(['uncertain', 'the tool asked for input', 1]);
});

test('rounds that never end stop at a limit, or at the deadline', async () => {
  const [endless, hurried] = await Promise.all([send([more('again')], 60_000), send([more('again')], 1500)]);
  expect([endless.reply.outcome, endless.calls.length]).toEqual(['uncertain', 10]);
  expect(hurried.reply.outcome).toBe('uncertain');
  expect(hurried.calls.length).toBeLessThan(10);
});
