import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { spellings } from '../../../services/kernel/text/spellings.ts';
import { compileParams } from '../../../services/workspace/params/compile.ts';
import { errorsOf, oneAction, POLICY } from '../shop.ts';

const { instant, uuid, email, phone } = Object.fromEntries(spellings);
const holds = (...parts) => fc.assert(fc.property(...parts), { seed: 13, numRuns: 1000 });
const pad = (number) => String(number).padStart(2, '0');
const digits = (minLength, maxLength) => fc.string({ unit: fc.constantFrom(...'0019'), minLength, maxLength });
const mixedCase = (text, bits) =>
  [...text].map((each, at) => ((bits >> (at % 30)) & 1 ? each.toUpperCase() : each)).join('');

// That the value can be read back from the result shows that two values never merge.

test('a time has one spelling, which keeps its minute, its second and every digit', () => {
  const minutes = fc.integer({ min: -1e9, max: 4e9 });
  const offset = fc.integer({ min: -1439, max: 1439 });
  holds(
    minutes,
    fc.nat(60),
    digits(0, 14),
    offset,
    offset,
    fc.constantFrom(...'Tt '),
    (minute, second, fraction, a, b, t) => {
      const utc = second === 60 ? Math.floor(minute / 1440) * 1440 + 1439 : minute;
      const clock = (shift) => `${new Date((utc + shift) * 60_000).toISOString().slice(0, 16)}:${pad(second)}`;
      const zone = (shift, colon) =>
        `${shift < 0 ? '-' : '+'}${pad(Math.floor(Math.abs(shift) / 60))}${colon}${pad(Math.abs(shift) % 60)}`;
      const result = instant(`${clock(a)}${fraction && '.'}${fraction}${zone(a, ':')}`);
      expect(instant(`${clock(b).replace('T', t)}.${fraction}00${zone(b, '')}`)).toBe(result);
      expect(instant(result)).toBe(result);
      expect(result.slice(0, 19)).toBe(clock(0));
      expect(result.slice(20, -1).padEnd(15, '0')).toBe(fraction.padEnd(15, '0'));
    },
  );
});

test('a UUID has one spelling', () => {
  holds(fc.uuid(), fc.nat(), fc.constantFrom('', 'urn:uuid:'), (id, bits, prefix) => {
    expect(uuid(mixedCase(prefix + id, bits))).toBe(id);
  });
});

test('an address keeps all that is before its last @', () => {
  holds(
    fc.string({ minLength: 1, unit: fc.constantFrom(...'aA.+"@ßİ') }),
    fc.domain(),
    fc.nat(),
    (local, domain, bits) => {
      expect(email(`${local}@${mixedCase(domain, bits)}`)).toBe(`${local}@${domain}`);
    },
  );
});

test('a phone number keeps its digits, and its extension apart from them', () => {
  const gaps = fc.array(fc.constantFrom('', '', ' ', '-', '.', '\u00a0'), { minLength: 14, maxLength: 14 });
  const mark = fc.constantFrom('x', ' ext. ', ';ext=', ', Extension ');
  holds(digits(5, 14), gaps, digits(0, 4), mark, (number, between, extension, before) => {
    const spaced = [...number].map((digit, at) => between[at] + digit).join('');
    const result = `+4${number}${extension && 'x'}${extension}`;
    expect([phone(`+4${spaced}${extension && before}${extension}`), phone(result)]).toEqual([result, result]);
    expect(phone(`0${spaced}`)).toBe(`0${spaced}`);
    expect(phone(`+39 (0)${spaced}`)).toBe(`+39 (0)${spaced}`);
  });
});

// Keys in ledgers rest on these. A row with no result is left as it is.
test.each([
  ['instant', '2027-03-01 10:00:00.000+01', '2027-03-01T09:00:00Z'],
  ['instant', '2027-03-01t09:00:00.5z', '2027-03-01T09:00:00.500Z'],
  ['instant', '2027-03-01T09:00:00.0001-00:00', '2027-03-01T09:00:00.000100Z'],
  ['instant', '2017-01-01T00:59:60+01:00', '2016-12-31T23:59:60Z'],
  ['instant', '2016-12-31T23:59:60+01:00'],
  ['instant', '2027-02-30T09:00:00+01:00'],
  ['instant', '2027-13-01T09:00:00+01:00'],
  ['instant', '2027-03-01T24:00:00+01:00'],
  ['instant', '2027-03-01T09:00:00'],
  ['instant', '9999-12-31T23:30:00-01:00'],
  ['uuid', 'ORDER-1'],
  ['email', 'Ann@STRAẞE.Example', 'Ann@straẞe.example'],
  ['email', 'ANN'],
  ['phone', '+1 (202) 555-0100 ext. 12', '+12025550100x12'],
  ['phone', '+44 (0)20 7946 0958'],
  ['phone', '(02) 1234 5678'],
  ['phone', '+1 202 555 0100/01'],
  ['phone', '+1 202 555 0100, 12'],
  ['phone', '+1 800 FLOWERS'],
])('%s: %s', (step, sent, result = sent) => expect(spellings.get(step)(sent)).toBe(result));

test('a field takes only one of these steps', () => {
  const { errors } = compileParams({ properties: { x: { type: 'string', normalize: ['uuid', 'email'] } } });
  expect(errors).toMatchObject([{ message: 'Choose one of email and uuid.' }]);
});

describe('exact', () => {
  const [nfc, nfd] = ['caf\u00e9', 'cafe\u0301'];
  const path = { type: 'string', normalize: ['exact', 'trim'] };
  const { prepare, normalize, comparable } = compileParams({
    properties: {
      path,
      title: { type: 'string' },
      fixed: { ...path, enum: [nfd], default: nfd },
      files: { type: 'object', normalize: ['exact'], additionalProperties: path },
      at: { ...path, format: 'date-time' },
    },
  });
  const sent = { path: ` ${nfd}`, title: nfd, files: { [nfd]: nfd, [nfc]: nfc }, at: '2027-03-01T10:00:00+01:00' };
  const kept = { ...sent, path: nfd };

  test('keeps its own field out of NFC, and no other', () => {
    for (const params of [sent, JSON.stringify(sent)]) {
      expect(prepare(params)).toMatchObject({ params: { ...kept, fixed: nfd }, errors: [] });
    }
    expect([normalize(sent), comparable(sent)]).toEqual([kept, { ...kept, title: nfc }]);
  });

  test('refuses a rule whose literal would be read in another spelling', async () => {
    const errorsFor = (literal) =>
      errorsOf({
        ...oneAction({ params: { properties: { path } } }),
        [POLICY]: { rules: [{ id: 'r', actions: ['*'], effect: 'deny', when: `params.path == "${literal}"` }] },
      });
    expect(await errorsFor(nfd)).toEqual([expect.stringContaining('not in NFC')]);
    expect(await errorsFor('cafe\\u0301')).toEqual([]);
  });
});
