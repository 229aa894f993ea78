import { setTimeout as sleep } from 'node:timers/promises';
import { discard, type Exchange, type HttpClient, NotSent, type Reply } from '../relay/http-client.ts';
import { challengeIn, challengeOf } from './challenge.ts';
import { type Renewal, type RenewalNews, type RenewalOrder, startRenewal } from './renewal.ts';
import { readSignIn, type SignIn, signInIdOf } from './store.ts';

/** A write must not go out long after its caller sent it. The renewal itself goes on. */
const renewalMsMax = 15_000;
const lookEveryMs = 200;

/** The server turned the request away for want of a token. The message is a whole sentence, less its full stop. */
export class NotSignedIn extends NotSent {
  constructor(
    message: string,
    /** Set if a sign-in is under way: the one that it is to replace. */
    readonly awaiting?: { after: string | undefined },
  ) {
    super(message);
  }
}

/** The user's account at a server, by OAuth. */
export class Account {
  readonly #renewals = new Map<RenewalOrder['by'], Renewal>();

  constructor(
    readonly url: URL,
    private readonly client: HttpClient,
    private readonly tell: (text: string) => void,
  ) {}

  /**
   * Sends with the stored token. A 401 proves that the request did not run, so it goes once more after a refresh, if it is
   * still wanted. It never does after a sign-in, which may be another person's. Throws `NotSignedIn`.
   */
  async send(exchange: Exchange, mayAsk: boolean, isWanted: () => boolean): Promise<Reply> {
    const used = readSignIn(this.url);
    const reply = await this.#sendAs(used, exchange);
    const challenge = challengeIn(reply);
    const lacksScope = mayAsk && reply.statusCode === 403 && challenge.includes('insufficient_scope');
    if ((reply.statusCode !== 401 && !lacksScope) || !isWanted()) return reply;
    discard(reply);

    const by = lacksScope ? 'sign-in' : mayAsk ? 'either' : 'refresh';
    const late = sleep(renewalMsMax, { failure: 'its authorization server is slow to answer' }, { ref: false });
    const news = await Promise.race([this.#renew(used, challenge, by).first, late]);
    if (!('isRenewed' in news))
      throw new NotSignedIn(this.wordsFor(news), 'link' in news ? { after: used?.id } : undefined);
    const fresh = readSignIn(this.url);
    if (fresh?.id !== used?.id)
      throw new NotSignedIn(`There is a new sign-in to ${this.url.host}. Call again`, { after: used?.id });
    if (!isWanted()) throw new NotSent('it was canceled');
    return this.#sendAs(fresh, exchange);
  }

  /** Begins a sign-in, or joins the one that is under way. */
  async signIn(): Promise<Renewal> {
    const used = readSignIn(this.url);
    const challenge = await challengeOf(this.client, this.url, renewalMsMax);
    return this.#renew(used, challenge ?? '', 'sign-in');
  }

  /** True once there is a sign-in other than `after`, whichever process made it. False if `signal` ends the wait. */
  async hasSignedIn(after: string | undefined, signal: AbortSignal): Promise<boolean> {
    while (!signal.aborted) {
      if (![after, undefined].includes(signInIdOf(this.url))) return true;
      await sleep(lookEveryMs);
    }
    return false;
  }

  /** A server may quote the token in its refusal. */
  withoutToken(text: string): string {
    const token = readSignIn(this.url)?.tokens.access_token;
    return token ? text.replaceAll(token, '[token]') : text;
  }

  #sendAs(signIn: SignIn | undefined, exchange: Exchange): Promise<Reply> {
    const bearer = signIn && { authorization: `Bearer ${signIn.tokens.access_token}` };
    return this.client.send(this.url, { ...exchange, headers: { ...exchange.headers, ...bearer } });
  }

  #renew(used: SignIn | undefined, challenge: string, by: RenewalOrder['by']): Renewal {
    const running = this.#renewals.get(by);
    if (running) return running;
    const renewal = startRenewal({
      url: this.url.href,
      used: used && { id: used.id, token: used.tokens.access_token },
      challenge,
      by,
    });
    this.#renewals.set(by, renewal);
    void renewal.first.then(async (first) => {
      if ('link' in first) {
        this.tell(`${this.wordsFor(first)}.`);
        this.tell(`${this.wordsFor(await renewal.last)}.`);
      }
      this.#renewals.delete(by);
    });
    return renewal;
  }

  wordsFor(news: RenewalNews): string {
    const { host } = this.url;
    if ('link' in news) return `Sign in to ${host} in your browser. If no page has opened, go to <${news.link}>`;
    return 'failure' in news ? `Could not sign in to ${host}: ${news.failure}` : `Signed in to ${host}`;
  }
}
