import { Webhook } from 'standardwebhooks';

export const secretShape = 'must be base64, with or without whsec_ before it';

/** Null when the secret is not one of Standard Webhooks. */
export function signerFor(secret: string): Webhook | null {
  try {
    return new Webhook(secret);
  } catch {
    return null;
  }
}

/** The id stays the same on every attempt. The timestamp, and so the signature, is new each time. */
export function webhookHeaders(signer: Webhook | null, id: string, body: string): Record<string, string> {
  const now = new Date();
  return {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': `${Math.floor(now.getTime() / 1000)}`,
    ...(signer === null ? {} : { 'webhook-signature': signer.sign(id, now, body) }),
  };
}
