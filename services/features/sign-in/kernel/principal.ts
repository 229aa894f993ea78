import { isJsonObject, type Json, type JsonObject } from '../../../contract/json.ts';
import type { Evaluated, Issuer, Principal } from '../../../kernel/catalog.ts';

/** OpenID Connect allows a subject 255 characters. Names go on the trail, so they hold nothing unprintable. */
const isName = (value: Json | undefined): value is string =>
  typeof value === 'string' && /^[^\p{C}]{1,255}$/u.test(value) && value.trim() !== '';

const refused = (error: string): Evaluated<never> => ({ ok: false, error });

/** Whom a token stands for, once its signature, issuer, audience and expiry have been checked. */
export function principalOf(issuer: Issuer, claims: JsonObject): Evaluated<Principal> {
  const { sub: subject, act } = claims;
  if (!isName(subject)) return refused('Its "sub" must be 1 to 255 printable characters.');
  const isDelegated = act !== undefined;
  if (isDelegated && !isJsonObject(act)) return refused('Its "act" must be an object.');
  const named = issuer.person(claims);
  const person = named.ok && isName(named.value) ? named.value : undefined;

  for (const [index, { when, gives }] of issuer.principals.entries()) {
    // An agent's token carries its user's claims, groups included, and must never get that user's rights.
    if (isDelegated && gives.role !== 'agent') continue;
    const fits = when(claims);
    if (!fits.ok) return refused(`Entry ${index + 1} of its issuer's principals could not be evaluated: ${fits.error}`);
    if (!fits.value) continue;

    if (gives.role === 'agent') {
      const agent = gives as Principal;
      if (!isDelegated) return { ok: true, value: agent };
      const user = issuer.user === 'sub' ? subject : person;
      return user
        ? { ok: true, value: { ...agent, user } }
        : refused(`Its issuer's "person" gives no name for its user.`);
    }
    const name = [claims.email, claims.preferred_username, claims.name].find(isName) ?? subject;
    // No declared id can hold a "#", so this is nobody else's.
    const id = `${issuer.url}#${subject}`;
    const signIn = { issuer: issuer.url, subject, name };
    return { ok: true, value: { ...gives, id, person: gives.person ?? person, signIn } };
  }
  const why = isDelegated ? ' A token with "act" can only be an agent.' : '';
  return refused(`None of its issuer's principals fits it.${why}`);
}
