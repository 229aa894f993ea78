import { connect } from 'node:net';
import { Readable } from 'node:stream';
import MailComposer from 'nodemailer/lib/mail-composer';
import SMTPConnection, { type SMTPConnectionSendInfo } from 'nodemailer/lib/smtp-connection';
import { z } from 'zod';
import type { Reply } from '../../contract/provider.ts';
import type { ConnectorSpec } from '../../kernel/catalog.ts';
import { safeCauseOf } from '../cause.ts';
import { conceal } from '../conceal.ts';
import type { Connector } from '../connector.ts';
import { atDeadline, libraryTimeoutMs, noReplyIn, remainingMs, tooLateToSend } from '../deadline.ts';
import { settingsOf, wrongKindOfRequest } from '../settings.ts';
import { headingOf, notOneAddress, Sender } from './address.ts';
import { SmtpUrl } from './smtp-url.ts';

const Settings = z.object({ url: SmtpUrl, from: Sender });

/** A server's reply is a few lines at most, so this bound stops only a broken server. */
const replyBytesMax = 64 * 1024;

interface Mail {
  id: string;
  /** nodemailer writes the answers to RCPT TO onto the envelope that it is given. */
  envelope: { from: string; to: string[]; accepted?: string[]; rejectedErrors?: SMTPConnection.SMTPError[] };
  /** The recipients under `to`, spelled as in the envelope. */
  addressees: string[];
  bytes: Buffer;
}

export function open(spec: ConnectorSpec): Connector {
  const { url: server, from } = settingsOf(spec, Settings);
  const { user = '', pass = '' } = server.login ?? {};
  const secrets = pass === '' ? [] : [base64(`\0${user}\0${pass}`), base64(pass), pass];
  const connections = new Set<SMTPConnection>();

  /** Opens a connection for each mail. If a reused one had gone stale, we could not tell whether the mail was sent. */
  function deliver(mail: Mail, deadline: number): Promise<Reply> {
    const timerMs = libraryTimeoutMs(deadline);
    const socket = connect(server.options.port, server.options.host);
    const connection = new SMTPConnection({
      ...server.options,
      connection: socket,
      connectionTimeout: timerMs,
      greetingTimeout: timerMs,
      socketTimeout: timerMs,
      socketCloseTimeout: 0,
      maxResponseSize: replyBytesMax,
    });
    connections.add(connection);

    return new Promise((resolve) => {
      /** Until the message has ended the final dot cannot have been written, and a server delivers nothing. */
      let ended = false;
      const breakOff = (reply: Reply) => {
        resolve(reply);
        connection.close();
      };
      const unanswered = (detail: string): Reply => ({ outcome: ended ? 'uncertain' : 'retry', detail });
      const fail = (error: SMTPConnection.SMTPError) => breakOff(refusalOf(error, ended) ?? unanswered(nameOf(error)));
      const timer = atDeadline(deadline, () => breakOff(unanswered(noReplyIn(spec.timeoutMs))));

      // It is first read once the server has said yes to DATA.
      const chunks = [mail.bytes];
      const message = new Readable({
        read() {
          if (remainingMs(deadline) <= 0) return breakOff(unanswered(tooLateToSend));
          const unaddressed = refusalOfAddressees(mail);
          if (unaddressed) return breakOff(unaddressed);
          ended = chunks.length === 0;
          this.push(chunks.pop() ?? null);
        },
      });
      const send = () =>
        connection.send(mail.envelope, message, (error, info) => {
          if (error || !info) return fail(error ?? new Error('no answer'));
          resolve(acceptanceOf(mail, info));
          connection.quit();
        });

      connection.on('error', fail).once('end', () => {
        clearTimeout(timer);
        connections.delete(connection);
        socket.destroy();
        // Deferred, so that nodemailer can report a more exact cause first.
        setImmediate(() => resolve(unanswered('connection closed')));
      });
      connection.connect((error) => {
        if (error) fail(error);
        else if (server.login === null) send();
        else connection.login({ ...server.login }, (refusal) => (refusal ? fail(refusal) : send()));
      });
    });
  }

  return {
    async send(request, call) {
      if (!('email' in request)) return wrongKindOfRequest;
      const heading = headingOf(request.email);
      if (heading === null) return notOneAddress;
      const id = `<${call.ref}@${from.address.split('@')[1]}>`;
      const { text, html } = request.email;
      const parts = { ...heading, from, messageId: id, text: text ?? undefined, html: html ?? undefined };
      const node = new MailComposer({ ...parts, disableFileAccess: true, disableUrlAccess: true }).compile();
      const envelope = node.getEnvelope();
      const mail = {
        id,
        envelope: { from: envelope.from || from.address, to: envelope.to },
        addressees: new MailComposer({ to: heading.to }).compile().getEnvelope().to,
        bytes: await node.build(),
      };
      if (remainingMs(call.deadline) <= 0) return { outcome: 'retry', detail: tooLateToSend };
      const reply = await deliver(mail, call.deadline);
      return reply.response === undefined ? reply : { ...reply, response: conceal(reply.response, secrets) };
    },
    async close() {
      for (const connection of connections) connection.close();
    },
  };
}

function acceptanceOf(mail: Mail, { response, accepted, rejected }: SMTPConnectionSendInfo): Reply {
  const status = Number.parseInt(response.slice(0, 3), 10);
  const body = { message_id: mail.id, accepted, rejected, reply: response };
  const refused = rejected.length === 0 ? '' : `, ${rejected.length} of ${mail.envelope.to.length} recipients refused`;
  if (!(status >= 200)) return { outcome: 'uncertain', detail: 'the reply is not SMTP' };
  return { outcome: 'succeeded', detail: `${status}${refused}`, response: { status, headers: {}, body } };
}

/** A mail that would reach only its `cc` is not sent at all, so that a later attempt gives them no second copy. */
function refusalOfAddressees({ envelope: { accepted = [], rejectedErrors = [] }, addressees }: Mail): Reply | null {
  if (addressees.some((address) => accepted.includes(address))) return null;
  const refusals = rejectedErrors
    .filter(({ recipient = '' }) => addressees.includes(recipient))
    .map((error): Reply => refusalOf(error, false) ?? { outcome: 'retry', detail: 'the reply is not SMTP' });
  const passing = refusals.find(({ outcome }) => outcome === 'retry');
  return passing ?? refusals[0] ?? { outcome: 'retry', detail: 'no recipient under to was accepted' };
}

/** Once the message has ended, only the server's answer to that message shows that it was not taken. */
function refusalOf(error: SMTPConnection.SMTPError, ended: boolean): Reply | null {
  const status = error.responseCode ?? 0;
  if (status < 400 || status > 599 || error.code === 'ETLS' || (ended && error.code !== 'EMESSAGE')) return null;
  const response = { status, headers: {}, body: { reply: error.response ?? '' } };
  const detail = `${status} at ${error.command}`;
  // A relay that passed the message on and lost the answer says 421 or 451. Class 4.7 is policy, such as greylisting.
  if (ended && /^(421|451)(?![ -]4\.7\.)/.test(response.body.reply)) return { outcome: 'uncertain', detail, response };
  return { outcome: status < 500 ? 'retry' : 'failed', detail, response };
}

function nameOf(error: SMTPConnection.SMTPError): string {
  if (error.originalCode) return safeCauseOf(Object.assign(new Error(), { code: error.originalCode }));
  if (error.code === 'ETLS') return 'TLS failed';
  if (error.code === 'ECONNECTION') return 'connection closed';
  return error.code === 'EPROTOCOL' || error.code === 'EMESSAGE' ? 'the reply is not SMTP' : safeCauseOf(error);
}

function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}
