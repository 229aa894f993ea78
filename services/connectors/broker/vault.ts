import { z } from 'zod';
import { HeaderName } from '../../contract/files/values.ts';
import type { Json } from '../../contract/json.ts';
import { steadyNow } from '../../contract/steady-time.ts';
import type { Credential, CredentialRequest, NoAccess } from '../connector.ts';
import { Endpoint, framingHeaders, HeaderValue, HeaderValues, HttpUrl } from '../http/endpoint.ts';

export const BrokerSettings = z.object({ type: z.literal('broker'), url: HttpUrl, headers: HeaderValues });

/** Answers about this user. Any other, 401 included, is about the vault or our own way in, and may pass. */
const refusals = [403, 404, 410];

/** Secrets are searched for in each reply, so their size is bounded. */
const valueLengthMax = 16_384;
const headersMax = 16;

const Answer = z.object({
  access_token: z
    .string()
    .trim()
    .max(valueLengthMax)
    .regex(/^[!-~]+$/)
    .nullish(),
  headers: z
    .record(
      HeaderName.toLowerCase().refine((name) => !framingHeaders.includes(name)),
      HeaderValue.min(1).max(valueLengthMax),
    )
    .refine((headers) => Object.keys(headers).length <= headersMax)
    .nullish(),
  account: z.union([z.string().min(1), z.int()]).nullish(),
});

/** A provider may echo a value without its scheme, a cookie without its name, or the password within Basic. */
function spellingsOf(value: string): string[] {
  const bare = value.replace(/^\w+ +/, '');
  const pair = /^basic /i.test(value) ? Buffer.from(bare, 'base64').toString() : '';
  const [, name = '', password = ''] = /^([^:]*):(.*)$/s.exec(pair) ?? [];
  const members = [...value.matchAll(/=([^\s;,=]{8,})/g)].map(([, member = '']) => member);
  return [value, bare, pair, password || name, ...members].filter(Boolean);
}

/** The operator's vault. Nothing that it answers is cached, and no word of its answer goes into a detail. */
export class Vault {
  readonly #endpoint: Endpoint;
  readonly #settings: z.output<typeof BrokerSettings>;

  constructor(
    settings: z.output<typeof BrokerSettings>,
    private readonly timeoutMs: number,
  ) {
    this.#settings = settings;
    this.#endpoint = new Endpoint(settings.url, settings.headers, timeoutMs);
  }

  async ask(
    asked: CredentialRequest,
    traceparent: string | null,
  ): Promise<{ credential: Credential; account: Json } | NoAccess> {
    const json = 'application/json';
    const request = {
      method: 'POST',
      path: '',
      headers: { 'content-type': json, accept: json },
      body: JSON.stringify(asked),
    };
    const exchange = await this.#endpoint.exchange(request, {
      deadline: steadyNow() + this.timeoutMs,
      traceparent,
    });
    if (exchange.kind !== 'answered')
      return { detail: `the broker did not answer: ${exchange.detail}`, isFinal: false };
    const { status, body } = exchange.response;
    if (status !== 200) return { detail: `the broker answered ${status}`, isFinal: refusals.includes(status) };

    const answer = Answer.safeParse(body).data;
    const accessToken = answer?.access_token ?? null;
    const headers = { ...(accessToken && { authorization: `Bearer ${accessToken}` }), ...answer?.headers };
    const values = Object.values(headers);
    if (values.length === 0)
      return { detail: "the broker's answer has no usable access_token or headers", isFinal: false };

    const secrets = [...(accessToken ? [accessToken] : []), ...values.flatMap(spellingsOf)];
    // The vault's own secrets are not in the ledger, so with them mixed in, a digest is no help in guessing a password.
    const account = answer?.account?.toString() ?? [headers, this.#settings];
    return { credential: { user: asked.user, accessToken, headers, secrets }, account };
  }

  close(): Promise<void> {
    return this.#endpoint.close();
  }
}
