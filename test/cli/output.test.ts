import { afterEach, expect, test, vi } from 'vitest';
import { clipped, fields, print, printJson, table } from '../../services/cli/output.ts';

const hostile = 'a\u001b[2J\r\n\u009b\u007f\u202e\u2066\u200f\u2028\u{e0041}\ud800z';

function written(act) {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  act();
  return write.mock.calls.map(([text]) => text).join('');
}

afterEach(() => vi.restoreAllMocks());

test('a table aligns its columns and marks empty cells', () => {
  const rows = [
    ['rcpt_1', null, 5],
    ['r2', 'né', ''],
  ];
  expect(table(['id', 'flow', 'n'], rows)).toBe('ID      FLOW  N\nrcpt_1  -     5\nr2      né    -');
});

test('a value cannot add a line or steer the terminal', () => {
  expect(table(['reason'], [[hostile]])).toMatch(/^REASON\n[ -~]+$/);
  expect(fields([['reason', hostile]])).toMatch(/^reason {2}a\\u001b[ -~]+z$/);
  expect(written(() => print(hostile))).toMatch(/^[ -~\n]+$/);
});

test('JSON output is inert, and parses back to the same value', () => {
  const text = written(() => printJson({ [hostile]: hostile }));
  expect(text).toMatch(/^[ -~\n]+$/);
  expect(JSON.parse(text)).toEqual({ [hostile]: hostile });
});

test('clipping never splits a character', () => {
  expect(clipped('😀'.repeat(61))).toBe(`${'😀'.repeat(59)}…`);
  expect(clipped('😀'.repeat(60))).toBe('😀'.repeat(60));
});
