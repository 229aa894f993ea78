import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Instance } from '../../services/wrap/instance.ts';
import { namesOfCommand, namesOfUrl } from '../../services/wrap/server-name.ts';
import { writeWorkspace } from '../support/workspace.ts';

test('a name outlasts a new token, a new terminal, and the file that its server makes', () => {
  const file = `${writeWorkspace({})}//data.db`;
  const nameWith = (env) => namesOfCommand(['tmux-mcp', '--db-path', file], env).shared;
  const before = nameWith({ TMUX_PANE: '1', TMUX_TOKEN: 'old' });
  writeFileSync(file, '');
  expect(nameWith({ TMUX_PANE: '2', TMUX_TOKEN: 'new' })).toBe(before);
  const ofUrl = (headers) => namesOfUrl(new URL('https://tickets.example/mcp'), headers).shared;
  expect([ofUrl({ authorization: 'new' }), ofUrl({ 'x-project': 'b' })].map((name) => name === ofUrl({}))).toEqual([
    true,
    false,
  ]);
});

test.each([
  ...['SSH_HOST', 'DATABASE_URL', 'AWS_SESSION_TOKEN', 'CURSOR_DB'].map((name) => [name, true]),
  ...['SSH_AUTH_SOCK', 'TERM_SESSION_ID', 'TMUX_PANE', 'VSCODE_PID', 'SHLVL'].map((name) => [name, false]),
])('%s makes another instance: %s', (name, isAnother) => {
  const digestWith = (value) => Instance.ofCommand({ [name]: value }).digest();
  expect(digestWith('a') !== digestWith('b')).toBe(isAnother);
});
