import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { charge } from './charge.mjs';

const app = new Hono().post('/charge', async (c) => {
  const params = await c.req.json();
  return c.json(await charge(params, params.order_id));
});
serve({ fetch: app.fetch, port: Number(process.env.PORT), hostname: '127.0.0.1' }, () => console.log('ready'));
