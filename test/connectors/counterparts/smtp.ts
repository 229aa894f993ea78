import { once } from 'node:events';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';

const refusal = (responseCode, message) => Object.assign(new Error(message), { responseCode });

/**
 * A real SMTP server. It refuses a recipient at `refused.example` and defers one at `busy.example`. `answer` runs once
 * a message has arrived whole and been counted.
 */
export async function smtpServer({ answer = (done, _socket) => done(), ...options } = {}) {
  const mails = [];
  const sockets = new Map();
  const server = new SMTPServer({
    logger: false,
    authOptional: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    hideSTARTTLS: true,
    onRcptTo({ address }, _, done) {
      if (address.endsWith('@busy.example')) return done(refusal(451, 'Try later'));
      done(address.endsWith('@refused.example') ? refusal(550, 'No such user') : undefined);
    },
    onData(stream, { envelope, secure, user, remotePort }, done) {
      const chunks = [];
      stream.on('data', (chunk) => chunks.push(chunk));
      stream.on('end', () => {
        const to = envelope.rcptTo.map(({ address }) => address);
        mails.push({ from: envelope.mailFrom.address, to, secure, user, raw: Buffer.concat(chunks).toString() });
        answer(done, sockets.get(remotePort));
      });
    },
    ...options,
  });
  server.on('error', () => {});
  server.server.on('connection', (socket) => sockets.set(socket.remotePort, socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => new Promise((resolve) => server.close(resolve)));
  const { port } = server.server.address();
  return { port, url: `smtp://127.0.0.1:${port}`, mails };
}
