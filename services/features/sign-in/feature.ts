import type { Feature, Host } from '../feature.ts';
import { signInRoutes } from './routes.ts';
import type { Verifier } from './verifier.ts';

export function signIn({ ledger: { log }, catalog }: Host): Feature {
  let loading: Promise<Verifier> | undefined;
  // Loaded on first use: most workspaces have no issuer.
  const verifier = () => (loading ??= import('./verifier.ts').then(({ Verifier }) => new Verifier(log)));
  return {
    routes: (api) => signInRoutes(api, { catalog, verifier, log }),
    verifyToken: async (token, issuers) => (await verifier()).principalFor(token, issuers),
  };
}
