import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';

export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** The same for equal JSON, whatever the order of its members. */
export function digestOf(value: unknown): string {
  return sha256(canonicalize(value) ?? '');
}
