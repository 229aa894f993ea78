import { createServer } from 'node:http';

// The least that a provider can be. It counts calls, and the orders among them that it has seen before.
let orders = new Set();
let calls = 0;
let held = null;

const reply = (response, status, body) => {
  const text = JSON.stringify(body);
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': text.length }).end(text);
};

function control(path) {
  if (path === '/hold') held ??= [];
  if (path === '/release') {
    for (const answer of held ?? []) answer();
    held = null;
  }
  const count = { calls, twice: calls - orders.size };
  if (path === '/reset') [orders, calls] = [new Set(), 0];
  return count;
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  let text = '';
  request.on('data', (chunk) => (text += chunk));
  request.on('end', () => {
    if (request.url !== '/charges') return reply(response, 200, control(request.url));
    const { order_id, amount } = JSON.parse(text);
    orders.add(order_id);
    const charge = { id: `ch_${++calls}`, amount, status: 'paid' };
    if (held) held.push(() => reply(response, 201, charge));
    else reply(response, 201, charge);
  });
});
server.listen({ port: Number(process.env.PORT), host: '127.0.0.1', backlog: 4096 }, () => console.log('ready'));
