#!/usr/bin/env node
// An MCP server whose tools give its pid. With no argument, it outlives its input and ignores SIGTERM.
// It lists one tool a page. Its argument is the JSON list of the cursors that the pages give.
import { createInterface } from 'node:readline';

const cursors = JSON.parse(process.argv[2] ?? '[null]');
const names = ['pid', 'second', 'third'];

function resultOf({ method, params }) {
  if (method === 'initialize')
    return { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'paged', version: '1' } };
  if (method !== 'tools/list') return { content: [{ type: 'text', text: `${process.pid}` }] };
  const page = params?.cursor === undefined ? 0 : cursors.indexOf(params.cursor) + 1;
  const tools = [{ name: names[page], inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }];
  return { tools, nextCursor: cursors[page] ?? undefined };
}

if (process.argv.length === 2) {
  process.on('SIGTERM', () => {});
  // A test that fails does not leave it for good.
  setTimeout(() => process.exit(), 60_000);
}
for await (const line of createInterface(process.stdin)) {
  const request = JSON.parse(line);
  if ('id' in request) console.log(JSON.stringify({ jsonrpc: '2.0', id: request.id, result: resultOf(request) }));
}
