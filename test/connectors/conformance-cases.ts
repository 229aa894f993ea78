import { readFileSync } from 'node:fs';
import { Webhook } from 'standardwebhooks';
import { freePort } from '../support/ports.ts';
import { hasPostgres } from '../support/programs.ts';
import { startResend } from '../support/resend.ts';
import { startStandIn } from '../support/stand-in.ts';
import { startStripe } from '../support/stripe.ts';
import { bankDatabase, commitMessage, credit } from './counterparts/bank.ts';
import { mcpOverHttp, mcpOverStdio } from './counterparts/mcp.ts';
import { smtpServer } from './counterparts/smtp.ts';
import { emailTo, formPost, scratchFile, started, webhookSecret } from './harness.ts';

const faults = { lost: 'drop_after', hang: 'hang_after', huge: 'huge_reply', broken: 'broken_reply' };

async function urlFor(url, situation) {
  return situation === 'unreachable' ? url.replace(/:\d+/, `:${await freePort()}`) : url;
}

async function breaking(starting, situation) {
  const provider = await started(starting);
  if (faults[situation]) provider.failNext(faults[situation]);
  return { ...provider, url: await urlFor(provider.url, situation) };
}

async function receiver(situation, check = (_request) => {}) {
  const taken = [];
  const answer = (request) => {
    check(request);
    if (situation === 'refusal') return { status: 422, body: {} };
    return { status: 201, body: { id: taken.push(request) } };
  };
  return { ...(await breaking(startStandIn({}, answer), situation)), count: () => taken.length };
}

/** A refusal is a missing tool: an error from a tool proves nothing. */
function toolCall(situation) {
  const name = situation === 'refusal' ? 'no_such_tool' : 'open_ticket';
  return { tool: { name, arguments: { title: 'Printer', ending: situation } } };
}

const mcpCase = (name, start) => ({
  name,
  type: 'mcp',
  unreadable: { huge: 'uncertain', broken: 'uncertain' },
  async arrange(situation) {
    const { settings, effects } = await start();
    const away = settings.url ? { url: await urlFor(settings.url, situation) } : { command: './no-such-program' };
    return {
      settings: situation === 'unreachable' ? away : settings,
      request: toolCall(situation),
      count: () => effects().length,
      warmUp: toolCall('refusal'),
    };
  },
});

/**
 * For each connector, how to put its counterpart in a situation. `unreadable` is the outcome of a huge or broken reply
 * where it is not `succeeded`, and `keyed` says that the provider deduplicates.
 */
export const cases = [
  {
    name: 'http',
    type: 'http',
    async arrange(situation) {
      const { url, count } = await receiver(situation);
      return { settings: { url }, request: formPost('/charges'), count };
    },
  },
  {
    name: 'webhook',
    type: 'webhook',
    async arrange(situation) {
      const verify = ({ body, headers }) => new Webhook(webhookSecret).verify(body, headers);
      const { url, count } = await receiver(situation, verify);
      return { settings: { url, secret: webhookSecret }, request: { event: { type: 'paid', data: 'é' } }, count };
    },
  },
  {
    name: 'stripe',
    type: 'stripe',
    keyed: true,
    unreadable: { huge: 'pending', broken: 'pending' },
    async arrange(situation) {
      const { url, secretKey, effects } = await breaking(startStripe(), situation);
      const payment_method = situation === 'refusal' ? 'pm_card_chargeDeclined' : 'pm_card_visa';
      const request = formPost('/v1/payment_intents', { amount: 5, currency: 'usd', confirm: true, payment_method });
      return { settings: { url, secret_key: secretKey }, request, count: () => effects().length };
    },
  },
  {
    name: 'resend',
    type: 'resend',
    keyed: true,
    async arrange(situation) {
      const { url, apiKey, effects } = await breaking(startResend(), situation);
      const request = emailTo(situation === 'refusal' ? 'a@refused.example' : 'a@example.com');
      return { settings: { url, api_key: apiKey, from: 'shop@example.com' }, request, count: () => effects().length };
    },
  },
  {
    name: 'smtp',
    type: 'smtp',
    unreadable: { huge: 'uncertain', broken: 'uncertain' },
    async arrange(situation) {
      const answers = {
        lost: (_, socket) => socket.destroy(),
        hang: () => {},
        huge: (_, socket) => socket.write('x'.repeat(1e6)),
        broken: (_, socket) => socket.write('what?\r\n'),
      };
      const { url, mails } = await smtpServer({ answer: answers[situation] });
      const request = emailTo(situation === 'refusal' ? 'a@refused.example' : 'a@example.com');
      return {
        settings: { url: await urlFor(url, situation), from: 'shop@example.com' },
        request,
        count: () => mails.length,
      };
    },
  },
  {
    name: 'sql',
    type: 'sql',
    keyed: true,
    skip: !hasPostgres,
    async arrange(situation) {
      const { url, proxy, balance } = await bankDatabase();
      if (situation === 'lost') proxy.dropReplyTo(commitMessage);
      if (situation === 'hang') proxy.dropReplyTo(commitMessage, 'silence');
      const returning = (text) => [{ text, values: [], expect_rows: null }];
      const more = {
        huge: returning("select repeat('x', 10000) from generate_series(1, 1000)"),
        broken: returning(`select '"\\u0000\\ud800"'::json as unstorable`),
      };
      const request = { sql: [credit(situation === 'refusal' ? -101 : 1), ...(more[situation] ?? [])] };
      return { settings: { url: await urlFor(url, situation) }, request, count: async () => (await balance()) - 100 };
    },
  },
  mcpCase('mcp over HTTP', () => mcpOverHttp()),
  mcpCase('mcp over HTTP with sessions', () => mcpOverHttp({ sessions: true })),
  mcpCase('mcp over stdio', () => mcpOverStdio()),
  {
    name: 'module',
    type: 'module',
    unreadable: { broken: 'uncertain' },
    async arrange(situation) {
      const file = scratchFile('effects', '');
      const path = scratchFile(
        'connector.mjs',
        `import { appendFileSync } from 'node:fs';
        export async function execute({ file, situation }) {
          if (situation === 'refusal') return { outcome: 'failed' };
          if (situation === 'unreachable') return { outcome: 'retry' };
          appendFileSync(file, 'x');
          if (situation === 'lost') throw new Error('socket hang up');
          if (situation === 'hang') await new Promise(() => {});
          if (situation === 'broken') return { ok: true };
          return { outcome: 'succeeded', result: 'x'.repeat(situation === 'huge' ? 6e6 : 1) };
        }`,
      );
      return { settings: { path }, request: { input: { file, situation } }, count: () => readFileSync(file).length };
    },
  },
];
