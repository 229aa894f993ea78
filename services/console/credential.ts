import type { SignedIn } from '../contract/sign-in.ts';
import { problemIn, request } from './request.ts';
import { tabItem } from './storage.ts';

/** A pasted token, or what an issuer gave. */
type Tokens = { token: string; issuer?: string; refresh_token?: string | null };

const kept = tabItem<Tokens>('intentd.credential');

/** The bearer token of a session. An issuer's is renewed when it expires, if it came with a refresh token. */
export class Credential {
  private renewing: Promise<void> | null = null;
  private isKept = false;

  constructor(private tokens: Tokens) {}

  static kept(): Credential | null {
    const tokens = kept.read();
    return tokens && new Credential(tokens).keep();
  }

  get isFromIssuer(): boolean {
    return this.tokens.issuer !== undefined;
  }

  /** So that it outlasts a reload. */
  keep(): this {
    this.isKept = true;
    kept.write(this.tokens);
    return this;
  }

  forget(): void {
    this.isKept = false;
    kept.write(null);
  }

  async request<Reply>(method: string, path: string, body?: object): Promise<Reply> {
    const { token, refresh_token } = this.tokens;
    try {
      return await request(token, method, path, body);
    } catch (error) {
      if (!refresh_token || problemIn(error)?.code !== 'unauthenticated') throw error;
      // A refresh token may be good only once, so requests that fail together share one renewal.
      if (token === this.tokens.token) this.renewing ??= this.renew().finally(() => (this.renewing = null));
      await this.renewing;
      // A 401 means that nothing was done, so a decision is safe to send again.
      return request(this.tokens.token, method, path, body);
    }
  }

  private async renew(): Promise<void> {
    const { issuer, refresh_token } = this.tokens;
    try {
      this.tokens = { issuer, ...(await request<SignedIn>(null, 'POST', 'sign-in/renew', { issuer, refresh_token })) };
    } catch (error) {
      const status = problemIn(error)?.status;
      if (status === undefined || status >= 500) throw error;
      // It was refused for good, so the next 401 ends the session.
      this.tokens = { ...this.tokens, refresh_token: null };
    }
    if (this.isKept) this.keep();
  }
}
