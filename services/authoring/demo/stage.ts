import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { JsonObject } from '../../contract/json.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';

/** Generous, for a first start on a busy machine. Nothing waits this long when all is well. */
const patienceMs = 80_000;
const pollMs = 20;

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export async function until<T>(what: string, look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const giveUpAt = performance.now() + patienceMs; performance.now() < giveUpAt; await sleep(pollMs)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Waited in vain for ${what}.`);
}

/** A real `intentd serve` process, with an embedded ledger in a temporary folder. */
export class Intentd {
  private readonly folder = mkdtempSync(join(tmpdir(), 'intentd-demo-'));
  private readonly token = randomUUID();
  private child: ChildProcess | null = null;
  private url = '';

  constructor(readonly sandbox: Sandbox) {}

  /** Resolves to its process id. */
  async start(): Promise<number> {
    // None of the caller's settings: the demo must never touch a real database.
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^(DATABASE_URL|REDIS_URL|HOST|LOG_LEVEL|INTENTD_.*)$/.test(name),
    );
    const own = {
      PORT: '0',
      INTENTD_DATA: join(this.folder, 'data'),
      SANDBOX_URL: this.sandbox.url,
      DEMO_TOKEN: this.token,
    };
    const env = { ...Object.fromEntries(inherited), ...own };
    const child = spawn(process.execPath, [here('../../cli/main.js'), 'serve', '--dir', here('workspace')], { env });
    this.child = child;
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));

    this.url = await until('intentd to start', () => {
      if (child.exitCode !== null) throw new Error(`intentd did not start:\n${output}`);
      return /"url":"([^"]+)".*"msg":"Serving"/.exec(output)?.[1];
    });
    return child.pid as number;
  }

  /** kill -9. Resolves to the process id that it had. */
  async kill(): Promise<number | undefined> {
    const { child } = this;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
    return child?.pid;
  }

  async close(): Promise<void> {
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** A GET, or a POST when there is a body. The answer may be a problem. */
  async ask<Answer>(path: string, body?: JsonObject, signal?: AbortSignal): Promise<Answer> {
    const headers = { authorization: `Bearer ${this.token}` };
    const response = await fetch(this.url + path, {
      method: body ? 'POST' : 'GET',
      headers,
      body: JSON.stringify(body),
      signal,
    });
    return (await response.json()) as Answer;
  }

  /** As `ask`, where a problem means that the demo has gone wrong. */
  async call<Answer extends object>(path: string, body?: JsonObject, signal?: AbortSignal): Promise<Answer> {
    const answer = await this.ask<Answer>(path, body, signal);
    if ('code' in answer) throw new Error(`intentd refused ${path}: ${JSON.stringify(answer)}`);
    return answer;
  }
}

/** A call straight at the provider. Like a provider's SDK, it makes up an idempotency key for each call. */
export async function callProvider({ url }: Sandbox, path: string, body: JsonObject) {
  const headers = { 'content-type': 'application/json', 'idempotency-key': randomUUID() };
  const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) }).catch(() => null);
  if (!response) return { id: null, told: 'no reply' };
  const { id = null } = (await response.json()) as { id?: string };
  return { id, told: response.ok ? `${response.status} ${id}` : `${response.status} ${response.statusText}` };
}

export interface Effects {
  charges: number;
  cents: number;
  mails: number;
}

/** What the provider itself says was done for an order. */
export function effectsAt(sandbox: Sandbox, order: string): Effects {
  const at = (path: string) => sandbox.effects({ path, body: `"order_id":"${order}` });
  const cents = at('/charges').reduce((sum, { body }) => sum + Number((body as JsonObject).amount), 0);
  return { charges: at('/charges').length, cents, mails: at('/emails').length };
}
