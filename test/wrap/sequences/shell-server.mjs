// The tools of a coding agent, with no hints. They work in the current folder.
import { spawnSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const said = (text, isError = false) => ({ content: [{ type: 'text', text }], isError });

function shell(command, cwd) {
  const { status, stdout, stderr } = spawnSync('sh', ['-c', command], { cwd, encoding: 'utf8' });
  return said(`${stdout}${stderr}Exit ${status}.`, status !== 0);
}

serveStdio(() => {
  const server = new McpServer({ name: 'shell', version: '1.0.0' });
  const tool = (name, members, run) => {
    const inputSchema = z.object(Object.fromEntries(members.map((member) => [member, z.string()])));
    server.registerTool(name, { inputSchema }, run);
  };
  tool('run_command', ['cwd', 'command'], ({ cwd, command }) => shell(command, cwd));
  tool('run_tests', ['cwd'], ({ cwd }) => shell('echo run >> runs; . ./test.sh', cwd));
  tool('send_email', ['to'], ({ to }) => {
    appendFileSync('outbox', `${to}\n`);
    return said(`Sent to ${to}.`);
  });
  return server;
});
