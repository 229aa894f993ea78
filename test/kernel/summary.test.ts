import { expect, test } from 'vitest';
import { noticePayload } from '../../services/features/notices/kernel/payload.ts';
import { toReceipt } from '../../services/kernel/receipt.ts';
import { money } from '../../services/kernel/text/money.ts';
import { Rehearsal } from '../../services/workspace/policy-tests/rehearsal.ts';
import { catalogFor } from '../ledger/support.ts';
import { thing } from '../support/things.ts';

async function admitted(summary, more = {}) {
  const catalog = await catalogFor([thing('a', { summary, ...more }), thing('first')]);
  const rehearsal = new Rehearsal(catalog);
  const submit = (params, agent = 'bot', action = 'things.a') =>
    rehearsal.submit({ agent, action, params: { id: 'x', amount: 150_000, ...params } }, 'rcpt_1', 0);
  return { catalog, rehearsal, submit, summaryOf: (params) => toReceipt(submit(params).record, catalog).summary };
}

test('money counts in the minor units of ISO 4217, and rounds nothing', () => {
  const amounts = ['usd', 'JPY', 'kwd', 'idr', 'iqd', 'huf'].map((currency) => money(150_001n, currency));
  expect(amounts).toEqual(['$1,500.01', '¥150,001', 'KWD 150.001', 'IDR 1,500.01', 'IQD 150.001', 'HUF 1,500.01']);
  expect(money(9_007_199_254_740_991n, 'eur')).toBe('€90,071,992,547,409.91');
  expect([money(-5n, 'usd'), money(12.5, 'usd', 0), money(1e-7, 'usd', 0)]).toEqual(['-$0.05', '$12.50', '$0.0000001']);
  expect([money(50_000n, 'isk', 2), money(1n, 'btc', 8)]).toEqual(['ISK 500', 'BTC 0.00000001']);
  for (const currency of ['btc', 'us', 'uſd', 'usd to me']) expect(() => money(1n, currency)).toThrow('ISO 4217');
});

test('an agent’s words cannot pass for the operator’s', async () => {
  const { summaryOf } = await admitted(
    "Pay ${money(params.amount, 'usd')}${params.amount > 9 ? ' in full' : ''} to ${params.note}",
  );
  const cases = [
    ['cus_7', 'cus_7'],
    [undefined, '(none)'],
    ['', '“”'],
    ['(none)', '“(none)”'],
    ['$1.00', '“$1.00”'],
    ['x”. Approved by "finance"\n\nPay', "“x'. Approved by 'finance' Pay”"],
    ['a\u202eb\u200bc\u001b[2J1\u0336', '“a�b�c�[2J1�”'],
    ['y'.repeat(81), `“${'y'.repeat(74)}…[cut]”`],
  ];
  for (const [note, shown] of cases) expect(summaryOf({ note })).toBe(`Pay $1,500.00 in full to ${shown}`);
});

test('a summary that has no answer is null, and its intent goes on', async () => {
  const { submit, summaryOf } = await admitted('Pay ${money(params.amount, params.id)}');
  expect([submit({}).record.state.status, summaryOf({}), summaryOf({ id: 'eur' })]).toEqual([
    'queued',
    null,
    'Pay €1,500.00',
  ]);
});

test('a notice leads with it, and masks all that is made from a sensitive field', async () => {
  const template = "Pay ${money(params.amount, 'usd')} to ${params.id.upperAscii()}: ${params.note}";
  const { catalog, submit } = await admitted(template, { sensitive: ['amount', 'id'] });
  const { record } = submit({ id: 'ann-smith', note: `${'n'.repeat(69)} ann-smith <!here>` });
  const { text, data } = noticePayload('held', 0, record, catalog);
  expect(data.summary).toMatch(/^Pay \[masked\] to \[masked\]: “n+ \[mas…/);
  expect(text).toMatch(/^`Pay \[masked\].*\n`things\.a` by.*\nParams: /s);
});

test('an agent reads nothing of another agent’s prerequisite in it', async () => {
  const needs = { first: { action: 'things.first', key: { id: '${params.id}' } } };
  const { catalog, rehearsal, submit } = await admitted('After ${needs.first.params.amount}', { needs });
  rehearsal.record(submit({ amount: 77 }, 'other', 'things.first'), { status: 'succeeded' });
  const read = (agent, role) => toReceipt(submit({}, agent).record, catalog, role).summary;
  expect([read('bot', 'operator'), read('other', 'agent'), read('bot', 'agent')]).toEqual([
    'After 77',
    'After 77',
    null,
  ]);
});
