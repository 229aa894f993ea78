import { randomBytes } from 'node:crypto';
import postgres from 'postgres';
import { startSandbox } from '../../../services/sandbox/sandbox.ts';
import { createDatabase, startPostgres } from '../../support/postgres.ts';
import { startProxy } from '../../support/proxy.ts';
import { startRedis } from '../../support/redis.ts';
import { startStripe } from '../../support/stripe.ts';
import { writeWorkspace } from '../../support/workspace.ts';
import { createThings } from '../scene.ts';
import type { Effect } from './judge.ts';
import { Member } from './member.ts';
import { SecretSearch } from './secrets.ts';
import { delayMsMax, workspaceFiles } from './workspace.ts';

export type Backend = 'redis' | 'postgres';
export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/**
 * Stripe can store a 500 for a request that it never carried out. Nothing proves that, so it rightly ends `unknown`,
 * and it is left out here: the judge allows `unknown` only where there is no safety net.
 */
const stripeChances = {
  ...{ drop_before: 0.01, drop_after: 0.02, hang_before: 0.005, hang_after: 0.005 },
  ...{ stored_500_after: 0.02, unavailable: 0.01, rate_limit: 0.01, broken_reply: 0.01 },
};

const sandboxFaults = (token: string) => [
  { do: 'drop', when: 'before', probability: 0.01 },
  { do: 'drop', when: 'after', probability: 0.02 },
  { do: 'hang', when: 'before', probability: 0.003 },
  { do: 'hang', when: 'after', probability: 0.005 },
  { do: 'delay', when: 'before', ms: delayMsMax, probability: 0.005 },
  { do: 'status', when: 'before', status: 500, probability: 0.005 },
  { do: 'status', when: 'after', status: 500, probability: 0.02 },
  { do: 'status', when: 'before', status: 429, probability: 0.01 },
  // As careless providers do, it quotes the credential.
  { do: 'status', when: 'before', status: 401, reply: { error: `Bad token ${token}` }, probability: 0.02 },
  { do: 'broken', when: 'after', probability: 0.005 },
  { do: 'unstorable', when: 'after', probability: 0.005 },
];

export async function queryOnce(url: string, text: string) {
  const sql = postgres(url, { max: 1 });
  try {
    return await sql.unsafe(text);
  } finally {
    await sql.end();
  }
}

/** Two APIs, two executors, Postgres, perhaps Redis, and the providers. Every connection goes through a proxy. */
export async function startCluster(backend: Backend, seed: number, intents: number) {
  const secret = () => randomBytes(12).toString('hex');
  const secrets = { SANDBOX_TOKEN: secret(), STRIPE_KEY: `sk_test_${secret()}`, BOOKS_PASSWORD: secret() };
  const search = new SecretSearch(secrets);
  const [database, redis, sandbox, stripe] = await Promise.all([
    startPostgres(),
    backend === 'redis' ? startRedis() : undefined,
    startSandbox({ keep: 4 * intents + 1000 }),
    startStripe({ seed, secretKey: secrets.STRIPE_KEY, chances: stripeChances }),
  ]);
  const providerFaults = sandboxFaults(secrets.SANDBOX_TOKEN).map((spec, n) =>
    sandbox.fault({ ...spec, seed: seed * 100 + n }),
  );
  const booksUrl = await createDatabase(database.url);
  await queryOnce(booksUrl, createThings);

  const links = new Map();
  const through = async (name: string, url: string) => links.set(name, await startProxy(url)).get(name).url;
  const providerEnv = {
    ...secrets,
    SANDBOX_URL: await through('executors to the sandbox', sandbox.url),
    STRIPE_URL: await through('executors to Stripe', stripe.url),
    BOOKS_URL: await through('executors to the sql target', booksUrl.replace('@', `:${secrets.BOOKS_PASSWORD}@`)),
  };
  const dir = writeWorkspace(workspaceFiles());
  const members: Member[] = [];
  for (const name of ['api 1', 'api 2', 'executor 1', 'executor 2']) {
    const [role] = name.split(' ');
    const env = {
      ...(role === 'executor' && providerEnv),
      DATABASE_URL: await through(`${name} to Postgres`, database.url),
      REDIS_URL: redis && (await through(`${name} to Redis`, redis.url)),
    };
    members.push(new Member(name, { dir, role, env }, search));
  }

  return {
    database,
    redis,
    links,
    members,
    search,
    apis: members.slice(0, 2),
    executors: members.slice(2),

    providerFaults: () =>
      [...providerFaults.map(({ hits }) => hits), ...Object.values(stripe.faultsApplied)].reduce((a, b) => a + b, 0),

    /** What the providers themselves have on file. */
    async effects(): Promise<Effect[]> {
      const rows = await queryOnce(booksUrl, 'select item, reference from things');
      // The sandbox files each send of the idempotent action, where its provider would set one value.
      const distinct = new Map(
        sandbox
          .effects()
          .map((effect) => [effect.kind === 'idempotent' ? JSON.stringify(effect.body) : effect.id, effect]),
      );
      return [
        ...[...distinct.values()].map(({ id, kind, body, reference }) => {
          return { item: body.item, ref: reference, id: kind === 'idempotent' ? undefined : id };
        }),
        ...stripe
          .effects()
          .map(({ id, description, metadata }) => ({ item: description, ref: metadata.intentd_ref, id })),
        ...rows.map(({ item, reference }) => ({ item, ref: reference })),
      ];
    },

    async close(): Promise<void> {
      await Promise.all(members.map((member) => member.kill()));
      await Promise.all([...links.values()].map((link) => link.stop()));
      await Promise.all([sandbox.close(), stripe.stop(), redis?.stop(), database.stop()]);
    },
  };
}
