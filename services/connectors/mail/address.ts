import { z } from 'zod';
import type { Email, Reply } from '../../contract/provider.ts';

interface Mailbox {
  name: string;
  address: string;
}

/** None of the characters by which a parser could read a second address, a group, a comment or a new line. */
const addressPattern = /^[^\s\p{Cc}@<>(),;:"\\[\]]+@[^\s\p{Cc}@<>(),;:"\\[\]]+$/u;
const namedPattern = /^(?:"([^\p{Cc}"\\]*)" *|([^\p{Cc}"\\<>]*))<([^<>]*)>$/u;

/** Reads `a@example.com` or `Name <a@example.com>`. Null for anything that is not exactly one address. */
function mailboxOf(text: string): Mailbox | null {
  const [, quoted, bare, address = text.trim()] = namedPattern.exec(text.trim()) ?? [];
  return addressPattern.test(address) ? { name: (quoted ?? bare ?? '').trim(), address } : null;
}

/** The name is quoted, so that a comma or an `@` in it stays part of the name. */
export function written({ name, address }: Mailbox): string {
  if (name === '') return address;
  return /^[\p{L}\p{N} ]+$/u.test(name) ? `${name} <${address}>` : `"${name}" <${address}>`;
}

export const Sender = z.string().transform((text, context) => {
  const mailbox = mailboxOf(text);
  if (mailbox === null) context.addIssue('must be one address, such as Shop <shop@example.com>');
  return mailbox ?? z.NEVER;
});

export const notOneAddress: Reply = { outcome: 'failed', detail: 'a recipient is not one address' };

/** The parts of a mail that become headers, in a form that can add neither a header nor a recipient. */
export function headingOf(email: Email): { to: Mailbox[]; cc: Mailbox[]; subject: string } | null {
  const to = email.to.flatMap((text) => mailboxOf(text) ?? []);
  const cc = email.cc.flatMap((text) => mailboxOf(text) ?? []);
  if (to.length === 0 || to.length < email.to.length || cc.length < email.cc.length) return null;
  return { to, cc, subject: email.subject.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ') };
}
