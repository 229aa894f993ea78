import { type createLocalJWKSet, errors, jwtVerify } from 'jose';
import { Fault } from '../../contract/fault.ts';
import type { Json } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import { ProofClaims, proofType } from '../../contract/proof.ts';
import { contentDigest } from '../../kernel/proof.ts';

/** Throws unless one of the keys signed the proof. */
export async function claimsIn(jws: string, keys: ReturnType<typeof createLocalJWKSet>): Promise<ProofClaims> {
  try {
    const { payload } = await jwtVerify(jws, keys, { algorithms: ['EdDSA'], typ: proofType });
    // A signature's last character has bits to spare, which decoders ignore. A proof that was edited is not ours.
    const signature = jws.slice(jws.lastIndexOf('.') + 1);
    if (Buffer.from(signature, 'base64url').toString('base64url') !== signature) throw new Error('it was altered');
    return ProofClaims.loose().parse(payload);
  } catch (error) {
    if (error instanceof errors.JWKSNoMatchingKey) throw new Fault('None of these keys signed the proof.');
    throw new Fault(`The proof does not verify: ${causeOf(error)}.`);
  }
}

/** Throws unless the proof binds this content. */
export function checkContent(claims: ProofClaims, part: 'params' | 'result' | 'user', content: Json): void {
  if (claims.erased) throw new Fault(`This proof was signed after erasure, so it binds no ${part}.`);
  if (contentDigest(content) !== claims[`${part}_sha256`]) {
    throw new Fault(`The signature is good, but --${part} differs from the receipt's ${part}.`);
  }
}
