import { Pool } from 'undici';

const provider = new Pool(process.env.PROVIDER_URL);

/** The call that the proxy and the peers make, with the library that intentd uses. */
export async function charge(params, key) {
  const headers = { 'content-type': 'application/json', 'idempotency-key': key };
  const { body } = await provider.request({ method: 'POST', path: '/charges', headers, body: JSON.stringify(params) });
  return body.json();
}
