import { z } from 'zod';
import { isJsonObject } from '../../contract/json.ts';
import type { ConnectorSpec } from '../../kernel/catalog.ts';
import { isCode } from '../cause.ts';
import type { Connector } from '../connector.ts';
import { Endpoint, HeaderValue, HttpUrl } from '../http/endpoint.ts';
import { replyOf } from '../http/outcome.ts';
import { settingsOf, wrongKindOfRequest } from '../settings.ts';
import { headingOf, notOneAddress, Sender, written } from './address.ts';

const Settings = z.object({ api_key: HeaderValue, from: Sender, url: HttpUrl.default('https://api.resend.com') });

export function open(spec: ConnectorSpec): Connector {
  const { api_key, from, url } = settingsOf(spec, Settings);
  const headers = { authorization: `Bearer ${api_key}`, 'content-type': 'application/json' };
  const endpoint = new Endpoint(url, headers, spec.timeoutMs);

  return {
    async send(request, call) {
      if (!('email' in request)) return wrongKindOfRequest;
      const heading = headingOf(request.email);
      if (heading === null) return notOneAddress;
      const body = JSON.stringify({
        from: written(from),
        to: heading.to.map(written),
        cc: heading.cc.length === 0 ? undefined : heading.cc.map(written),
        subject: heading.subject,
        text: request.email.text ?? undefined,
        html: request.email.html ?? undefined,
      });
      const post = { method: 'POST', path: '/emails', headers: { 'idempotency-key': call.ref }, body };
      // Resend does not say that it stores a refusal under the key, so none is taken as a verdict.
      const reply = replyOf(await endpoint.exchange(post, call), []);
      const error = reply.response?.body;
      if (reply.outcome === 'succeeded' || !isJsonObject(error) || !isCode(error.name)) return reply;
      const named = { ...reply, detail: `${reply.detail} ${error.name}` };
      // The other 409, `concurrent_idempotent_requests`, passes once the first request has finished.
      return error.name === 'invalid_idempotent_request' ? { ...named, keySpent: true } : named;
    },
    close: () => endpoint.close(),
  };
}
