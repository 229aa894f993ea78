import { comeBack } from './code-flow.ts';
import { Credential } from './credential.ts';
import { fill } from './dom.ts';
import { reconnectPage } from './pages/reconnect.ts';
import { signInPage, whyNot } from './pages/sign-in.ts';
import { messageOf, problemIn } from './request.ts';
import { Session } from './session.ts';
import { openShell } from './shell.ts';
import { dropSecondTaps } from './taps.ts';

const reconnectMs = 1000;

// Signing in and out leaves the address alone, so a link to a receipt still leads there afterwards.

async function signIn(credential: Credential): Promise<void> {
  const session = await Session.open(credential);
  credential.keep();
  openShell(session, (reason) => {
    credential.forget();
    askToSignIn(reason, reason === undefined);
  });
}

function askToSignIn(reason?: string, hasSignedOut = false): void {
  document.title = 'Sign in · intentd';
  fill(document.body, signInPage(signIn, reason, hasSignedOut));
  document.querySelector('input')?.focus();
}

async function resume(credential: Credential): Promise<void> {
  try {
    await signIn(credential);
  } catch (error) {
    const code = problemIn(error)?.code;
    if (code === 'unauthenticated' || code === 'forbidden') {
      credential.forget();
      askToSignIn(credential.isFromIssuer ? messageOf(error) : whyNot(error), code === 'forbidden');
      return;
    }
    // No answer says nothing about the token.
    if (!document.querySelector('main')) fill(document.body, reconnectPage());
    setTimeout(() => resume(credential), reconnectMs);
  }
}

dropSecondTaps();

// `intentd wrap --console` hands a token over in the fragment, which is sent to no server.
const handed = new URLSearchParams(location.hash.slice(1)).get('token');
if (handed) history.replaceState(null, '', location.pathname);

await comeBack().then(
  (fresh) => {
    const credential = fresh?.keep() ?? (handed ? new Credential({ token: handed }) : Credential.kept());
    return credential ? resume(credential) : askToSignIn();
  },
  (error) => askToSignIn(messageOf(error), true),
);
