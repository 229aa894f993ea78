import { createServer } from 'node:http2';
import { charge } from '../servers/charge.mjs';

// The SDK needs this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const settlers = {};
  const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
  return { promise, ...settlers };
};
const { createEndpointHandler, service } = await import('@restatedev/restate-sdk');

const payments = service({
  name: 'payments',
  handlers: { charge: (ctx, params) => ctx.run('charge', () => charge(params, params.order_id)) },
});
const server = createServer(createEndpointHandler({ services: [payments] }));
server.listen(Number(process.env.PORT), '127.0.0.1', () => console.log('ready'));
