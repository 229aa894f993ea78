import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openConnector } from '../../services/connectors/open.ts';
import { steadyNow } from '../../services/contract/steady-time.ts';
import { writeWorkspace } from '../support/workspace.ts';

export function specOf(type, settings, more = {}) {
  return {
    name: 'provider',
    type,
    timeoutMs: 10_000,
    concurrency: 8,
    retry: { attempts: 3, firstMs: 10, maxMs: 100 },
    rate: null,
    keyWindowMs: null,
    ownLookup: null,
    target: 'target',
    revision: 'revision',
    settings,
    secrets: [],
    ...more,
  };
}

/** A connector that is closed when the test ends. */
export async function opened(type, settings, more = {}) {
  const connector = await openConnector(specOf(type, settings, more));
  onTestFinished(() => connector.close());
  return connector;
}

export function callOf({ withinMs = 10_000, ...more } = {}) {
  const deadline = steadyNow() + withinMs;
  return { ref: randomUUID(), deadline, traceparent: null, unprotected: false, ...more };
}

/** An HTTP server for one test. `answer` gets each request once its body has arrived. */
export async function httpServer(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const { method, url, headers, socket } = request;
    const seen = { method, url, headers, body, socket, port: socket.remotePort };
    requests.push(seen);
    await answer(seen, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server, stop };
}

export function sendJson(response, status, body, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

export function scratchFile(name, content) {
  return join(writeWorkspace({ [name]: content }), name);
}

/** A stand-in that is stopped when the test ends. */
export async function started(starting) {
  const standIn = await starting;
  onTestFinished(() => standIn.stop());
  return standIn;
}

export const webhookSecret = `whsec_${btoa('a secret of twenty-four+')}`;

export function emailTo(to, more = {}) {
  return { email: { to: [to].flat(), cc: [], subject: 'Your receipt', text: 'Thank you.', html: null, ...more } };
}

export function formPost(path, fields = {}) {
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  return { http: { method: 'POST', path, headers, body: `${new URLSearchParams(fields)}` } };
}
