import { join } from 'node:path';
import { expect } from 'vitest';
import { createTransport } from '../../services/client/transport.ts';
import { follow } from '../../services/features/feed/copy/follow.ts';
import { verifyLog } from '../../services/features/feed/copy/verify.ts';
import { writeWorkspace } from './workspace.ts';

export const newCopyPath = () => join(writeWorkspace({}), 'feed.jsonl');
export const transportTo = ({ url }) => createTransport({ url, token: 'boss-token', retryForMs: 0 });
export const copyOnce = (service, path) => follow(transportTo(service), path, { once: true, say() {} });

export async function keysOf(service) {
  return new Set<string>((await service.as().get('/.well-known/jwks.json')).body.keys.map(({ x }) => x));
}

/** Every event that the feed has now. */
export async function readFeed(client, query = '', after = undefined) {
  const events = [];
  for (;;) {
    const { status, body } = await client.get(`/v1/events?${query || 'limit=1000'}${after ? `&after=${after}` : ''}`);
    expect(status, JSON.stringify(body)).toBe(200);
    events.push(...body.data);
    after = body.next_cursor;
    if (!body.has_more) return events;
  }
}

/** The feed holds each receipt's trail once, from its admission on, and a copy of it verifies. */
export async function expectWholeFeed(service) {
  const boss = service.as('boss');
  const receipts = (await boss.get('/v1/receipts?limit=500')).body.data.filter(({ final }) => final);
  const trails = await Promise.all(
    receipts.map(async ({ id }) => (await boss.get(`/v1/receipts/${id}/events`)).body.data),
  );
  const events = await readFeed(boss);
  for (const [at, { id }] of receipts.entries()) {
    const types = events.filter(({ receipt }) => receipt === id).map(({ type }) => type);
    const stored = trails[at].map(({ type }) => type).filter((type) => type !== 'attempt_started');
    expect([types[0], types.toSorted()], id).toEqual(['admitted', stored.sort()]);
  }
  expect(receipts.length).toBeGreaterThan(0);
  const path = newCopyPath();
  await copyOnce(service, path);
  expect((await verifyLog(path, await keysOf(service), null)).rows).toBeGreaterThanOrEqual(events.length);
}
