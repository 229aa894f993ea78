import { problem } from '../../contract/problem.ts';
import { proofType } from '../../contract/proof.ts';
import { claimsOf } from '../../kernel/proof.ts';
import { readPublicKeys } from '../../ledger/signing-keys.ts';
import type { Api, App } from '../context.ts';
import { waitSeconds } from '../headers.ts';
import { getReceipt } from '../receipts.ts';
import { json, refuse } from '../reply.ts';
import { anyone, guarded } from '../route.ts';
import { idOf } from './receipts.ts';

export function proofRoutes(app: App, api: Api): void {
  app.get(
    '/v1/receipts/:id/proof',
    guarded(api, anyone, async (call, caller) => {
      const receipt = await getReceipt(api, caller, idOf(call), waitSeconds(call));
      if (!receipt.final) {
        const detail = `It is ${receipt.status}, and only a final receipt has a proof.`;
        return refuse(problem('intent_in_progress', detail, { receipt, next: receipt.next }));
      }
      const { SignJWT } = await import('jose');
      const { kid, privateKey } = api.signingKey;
      const proof = new SignJWT(claimsOf(receipt, api.ledger.clock.now()));
      return json({ jws: await proof.setProtectedHeader({ alg: 'EdDSA', typ: proofType, kid }).sign(privateKey) });
    }),
  );

  app.get('/.well-known/jwks.json', async () => json({ keys: await readPublicKeys(api.ledger) }));
}
