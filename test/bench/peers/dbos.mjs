import { DBOS } from '@dbos-inc/dbos-sdk';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { charge } from '../servers/charge.mjs';

const step = (params) => DBOS.runStep(() => charge(params, params.order_id), { name: 'charge' });
const workflow = DBOS.registerWorkflow(step, { name: 'pay' });
DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.env.DATABASE_URL, enableOTLP: false, logLevel: 'warn' });
await DBOS.launch();

const app = new Hono().post('/charge', async (c) => {
  const params = await c.req.json();
  return c.json(await DBOS.withNextWorkflowID(params.order_id, () => workflow(params)));
});
serve({ fetch: app.fetch, port: Number(process.env.PORT), hostname: '127.0.0.1' }, () => console.log('ready'));
