import { expect, test } from 'vitest';
import { strictSchema } from '../../services/client/strict-schema.ts';
import { actionTool } from '../../services/contract/tool.ts';
import { checkWorkspace } from '../../services/workspace/check.ts';
import { compileParams } from '../../services/workspace/params/compile.ts';
import { thing, workspaceOf } from '../support/things.ts';
import { writeWorkspace } from '../support/workspace.ts';

const text = { type: 'string' };

function offered(params) {
  const summary = {
    tool: 'a',
    description: '',
    key: 'all',
    cosmetic: [],
    replaces: [],
    params: compileParams(params).schema,
  };
  return actionTool(summary, []).inputSchema;
}

test('alternatives at the top are offered as one object, which is never strict', () => {
  const branch = (kind, name) => ({ properties: { kind: { const: kind }, [name]: text }, required: ['kind', name] });
  const schema = offered({
    properties: { id: text },
    oneOf: [branch('card', 'last4'), { $ref: '#/$defs/bank' }],
    $defs: { bank: branch('bank', 'iban') },
  });
  expect(Object.keys(schema).sort()).toEqual(['$defs', 'description', 'properties', 'required', 'type']);
  expect(schema).toMatchObject({
    description: 'Give last4, or iban.',
    required: ['kind'],
    properties: {
      id: text,
      kind: { anyOf: [{ const: 'card' }, { const: 'bank' }] },
      last4: text,
      iban: text,
      _intent: {},
    },
  });
  expect(strictSchema(schema)).toBeNull();
});

test('a pattern that Python cannot compile is offered as a sentence, and a list has items', () => {
  const properties = { pattern: { ...text, pattern: '^\\p{L}+$' }, path: { ...text, pattern: '^\\\\p' } };
  expect(strictSchema(offered({ properties, required: ['pattern', 'path'] })).properties).toEqual({
    pattern: { ...text, description: 'Must match ^\\p{L}+$' },
    path: properties.path,
    _intent: expect.anything(),
  });
  expect(offered({ properties: { list: { type: 'array' } } }).properties.list).toEqual({ type: 'array', items: {} });
});

test('check warns of the names that model APIs refuse', async () => {
  const long = 'x'.repeat(58);
  const actions = [
    thing(long),
    thing(long.slice(1)),
    thing('a-b'),
    thing('a_b'),
    thing('c', { properties: { 'filter[a]': text } }),
  ];
  const { warnings } = await checkWorkspace(writeWorkspace(workspaceOf(actions)));
  expect(warnings.flatMap(({ lint, message }) => (lint ? `${lint} ${message}` : []))).toEqual([
    expect.stringMatching(/^tool-name .* things\.a-b /),
    expect.stringMatching(/^tool-schema .*"filter\[a\]"/),
    expect.stringMatching(/^tool-name .* 65 characters/),
  ]);
});
