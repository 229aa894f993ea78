import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { plain } from '../contract/plain.ts';
import { wrappedFile } from '../contract/wraps/tools.ts';
import { appendToLog, type LogEntry, lineOf } from './call-log.ts';
import { Instance } from './instance.ts';
import { readLines } from './relay/lines.ts';
import { Relay, type RelayOptions } from './relay/relay.ts';
import { overStdio } from './relay/stdio.ts';
import { namesOfCommand, namesOfUrl } from './server-name.ts';
import { LocalService } from './service/local.ts';
import type { Service } from './service/service.ts';
import { SharedService } from './service/shared.ts';

/** How long writes may go on after the client has left. */
const finishMsMax = 60_000;
/** How long a server gets to end once its input has closed, as with the official clients. */
const graceMs = 2000;

export interface WrapOptions {
  target: { command: string[] } | { url: URL; headers: Record<string, string> };
  dir: string;
  name: string | undefined;
  observe: boolean;
  waitMs: number | undefined;
}

const tell = (text: string) => void process.stderr.write(`intentd: ${plain(text)}\n`);

async function connector({ target, waitMs }: WrapOptions, env: NodeJS.ProcessEnv): Promise<RelayOptions['connect']> {
  if ('command' in target) return () => overStdio(target.command, env);
  return (await import('./relay/remote.ts')).overHttp(target, { waitMs, tell });
}

/** Stands in for a server on this process's stdio, until the client leaves. Gives the exit status. */
export async function runWrap(options: WrapOptions): Promise<number> {
  const { target, dir, observe, waitMs } = options;
  // With the token, a server could report outcomes, or show it to the model.
  const { INTENTD_URL: url, INTENTD_TOKEN: token, INTENTD_USER: user, ...env } = process.env;
  const names = 'command' in target ? namesOfCommand(target.command, env) : namesOfUrl(target.url, target.headers);
  // A shared service's actions, and a workspace's files, go by the name that they were written for.
  const isInUse = url !== undefined || existsSync(join(dir, wrappedFile(names.ofAccount)));
  const server = options.name ?? (isInUse ? names.ofAccount : names.shared);
  const instance = 'command' in target ? Instance.ofCommand(env) : Instance.ofUrl(target);
  const log = (entry: LogEntry) => {
    tell(lineOf(entry));
    if (!url) appendToLog(dir, server, entry);
  };
  const service: Service = url
    ? new SharedService({ url, token, user, server, observe })
    : new LocalService({ dir, server, observe, tell });
  const connect = await connector(options, env);
  // The client may be gone while writes finish.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  tell(`${observe ? 'Observing' : 'Wrapping'} ${server}, with ${url ? 'the service at INTENTD_URL' : dir}.`);

  return new Promise((resolve) => {
    const toClient = (text: string) => void process.stdout.write(`${text}\n`);
    const relay = new Relay({
      ...{ connect, service, observe, waitMs, toClient, tell, log, onFailure: resolve },
      instance: () => instance.digest(),
      onRoots: (roots) => instance.seeRoots(roots),
    });
    async function leave(atOnce: boolean): Promise<void> {
      await Promise.race([relay.finish(atOnce), sleep(finishMsMax)]);
      // A script that pipes requests in closes its end before they are answered.
      await relay.upstream.close(atOnce ? 0 : relay.upstream.isIdle ? graceMs : finishMsMax);
      await relay.finish(true);
      await service.close?.();
      resolve(0);
    }
    readLines(process.stdin, (line) => relay.fromClient(line));
    process.stdin.on('end', () => leave(false)).on('error', () => leave(false));
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => leave(true));
  });
}
