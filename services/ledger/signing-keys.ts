import { createPrivateKey, createPublicKey, generateKeyPairSync, hash, type KeyObject } from 'node:crypto';
import { canonical } from '../kernel/json/digest.ts';
import { query, statement, transact } from './db/statement.ts';
import type { Ledger } from './ledger.ts';

export interface SigningKey {
  /** The public key's RFC 7638 thumbprint. */
  kid: string;
  privateKey: KeyObject;
}

const curve = { kty: 'OKP', crv: 'Ed25519' };

function publicHalf(privateKey: KeyObject) {
  const x = createPublicKey(privateKey).export({ format: 'jwk' }).x as string;
  return { x, kid: hash('sha256', canonical({ ...curve, x }), 'base64url') };
}

const publish = 'insert into intentd.signing_keys (kid, public_key) values ($1, $2) on conflict do nothing';
/** From then on a backup of the ledger holds nothing that can sign. */
const dropPrivateKey = 'update intentd.signing_keys set private_key = null where private_key is not null';
const ownKey = 'select kid, private_key from intentd.signing_keys where private_key is not null';
const keep =
  'insert into intentd.signing_keys (kid, public_key, private_key) values ($1, $2, $3) on conflict do nothing';

/** The key that this process signs with: the given one, or else the ledger's own. Its public half is published. */
export async function openSigningKey({ sql }: Ledger, given: KeyObject | null): Promise<SigningKey> {
  if (given) {
    const { kid, x } = publicHalf(given);
    await transact(sql, statement(sql, publish, kid, x), statement(sql, dropPrivateKey));
    return { kid, privateKey: given };
  }
  for (;;) {
    const [own] = await query<{ kid: string; private_key: string }>(sql, ownKey);
    if (own) return { kid: own.kid, privateKey: createPrivateKey(own.private_key) };

    // Of processes that start together one wins, and all read its key.
    const { privateKey } = generateKeyPairSync('ed25519');
    const { kid, x } = publicHalf(privateKey);
    const pem = privateKey.export({ type: 'pkcs8', format: 'pem' }) as string;
    await query(sql, keep, kid, x, pem);
  }
}

/** As JWKs, newest first. */
export async function readPublicKeys({ sql }: Ledger): Promise<{ x: string }[]> {
  const rows = await query<{ kid: string; public_key: string }>(
    sql,
    'select kid, public_key from intentd.signing_keys order by created_at desc',
  );
  return rows.map(({ kid, public_key }) => ({ ...curve, x: public_key, kid, alg: 'EdDSA', use: 'sig' }));
}
