import canonicalize from 'canonicalize';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonical } from '../../services/kernel/digest.ts';

test("canonical JSON is the RFC 8785 library's, for any value", () => {
  const values = (stringUnit) => fc.jsonValue({ stringUnit, maxDepth: 4 });
  const awkward = fc.constantFrom(
    '"',
    '\\',
    '/',
    '\n',
    '\x7f',
    ' ',
    '~',
    '1',
    '10',
    '9',
    'é',
    '😀',
    '\ufb33',
    '__proto__',
  );
  const property = fc.property(fc.oneof(values('grapheme-ascii'), values('binary'), values(awkward)), (value) => {
    expect(canonical(value)).toBe(canonicalize(value));
  });
  const examples = [[-0], [2 ** 53], [1e21], [['', '']], [{ '': '', a: undefined }], [[undefined]], [{ 10: 1, 9: 2 }]];
  fc.assert(property, { seed: 1, numRuns: 2000, examples });
});

test('half a surrogate pair has no canonical form', () => {
  expect(() => canonical({ '\ud800': 1 })).toThrow('surrogate');
});
