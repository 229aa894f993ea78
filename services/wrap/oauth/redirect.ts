import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Fault } from '../../contract/fault.ts';

const signInMinutesMax = 10;

export interface Arrival {
  params: URLSearchParams;
  /** Ends the browser's request with a page. */
  say(text: string): Promise<void>;
}

/** Listens on loopback for the browser's return. Only a request with this sign-in's `state` counts. */
export async function listenForRedirect(): Promise<{ url: string; state: string; arrival(): Promise<Arrival> }> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;
  const state = randomUUID();
  const arrival = () =>
    new Promise<Arrival>((resolve, reject) => {
      setTimeout(
        () => reject(new Fault(`nobody signed in for ${signInMinutesMax} minutes`)),
        signInMinutesMax * 60_000,
      );
      server.on('request', (request, response) => {
        const params = new URLSearchParams(request.url?.replace(/^[^?]*/, ''));
        const say = (text: string, status = 200) =>
          new Promise<void>((said) => {
            if (response.closed) return said();
            response.on('close', said).writeHead(status, { 'content-type': 'text/plain; charset=utf-8' });
            response.end(`${text}\n`);
          });
        if (params.get('state') === state) resolve({ params, say });
        else void say('This is not the sign-in that intentd is waiting for.', 400);
      });
    });
  return { url, state, arrival };
}
