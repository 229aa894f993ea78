import { writeSync } from 'node:fs';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { toolServer } from './mcp-tools.mjs';

const [effectsFile, legacy] = process.argv.slice(2);

function breakReply(ending) {
  if (ending === 'broken') writeSync(1, '{"jsonrpc":"2.0","result":\n');
  process.exit(1);
}

serveStdio(() => toolServer(effectsFile, breakReply), { legacy });
