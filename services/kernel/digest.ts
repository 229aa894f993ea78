import { hash } from 'node:crypto';
import canonicalize from 'canonicalize';
import type { Json } from '../contract/json.ts';

/** Printable ASCII, less the quote and the backslash. */
const needsNoEscape = /^[ !#-[\]-~]*$/;

/** RFC 8785. Each intent needs it three times, so the usual values are written here, and the library does the rest. */
export function canonical(value: Json): string {
  if (typeof value === 'string' && needsNoEscape.test(value)) return `"${value}"`;
  if (value === null || Number.isSafeInteger(value)) return String(value);
  if (typeof value !== 'object') return canonicalize(value) as string;
  let text = '';
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && ','}${canonical(item ?? null)}`;
    return `[${text}]`;
  }
  for (const name of Object.keys(value).sort()) {
    const member = value[name];
    if (member !== undefined) text += `${text && ','}${canonical(name)}:${canonical(member)}`;
  }
  return `{${text}}`;
}

export const sha256 = (text: string): string => hash('sha256', text, 'hex');

/** The same for equal JSON, whatever the order of its members. */
export const digestOf = (value: unknown): string => sha256(canonicalize(value) ?? '');

/** 128 bits that stand for content after it is erased. The ledger's salt keeps them apart from any other ledger's. */
export const saltedDigest = (salt: string, value: Json): string => sha256(salt + canonical(value)).slice(0, 32);
