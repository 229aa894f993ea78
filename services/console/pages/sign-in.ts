import { fill, h } from '../dom.ts';
import { brand } from '../parts/icons.ts';
import { field } from '../parts/layout.ts';
import { callout } from '../parts/states.ts';
import { messageOf, problemIn } from '../session.ts';

export function whyNot(error: unknown): string {
  const code = problemIn(error)?.code;
  if (code === 'unauthenticated') return 'This token belongs to no one here. Check that all of it was copied.';
  if (code !== 'forbidden') return messageOf(error);
  return 'This is an agent’s token. An agent must not review its own work, so use an operator’s or a viewer’s.';
}

export function signInPage(signIn: (token: string) => Promise<void>, reason?: string): HTMLElement {
  // It has no name, so no submission of the form could put it in an address.
  const input = h('input.mono', { type: 'password', autocomplete: 'current-password', required: true });
  const button = h('button.primary', { type: 'submit' }, 'Sign in');
  const outcome = h('div.outcome', { role: 'alert' });
  const refuse = (text: string) => fill(outcome, callout('bad', 'alert', text));
  if (reason) refuse(reason);

  async function onsubmit(event: Event): Promise<void> {
    event.preventDefault();
    const token = input.value.trim().replace(/^bearer +/i, '');
    button.disabled = true;
    if (/^[!-~]+$/.test(token)) await signIn(token).catch((error) => refuse(whyNot(error)));
    else refuse('A token has only ASCII letters, digits and signs, and no spaces.');
    button.disabled = false;
    input.select();
  }

  return h(
    'main.entrance',
    brand(),
    h(
      'form.panel',
      { onsubmit },
      h('div', h('h1', 'Sign in'), h('p.muted', 'Review what your agents ask for, and see what was done.')),
      field('Token', input, 'An operator’s or a viewer’s. It is kept in this tab alone.'),
      outcome,
      button,
    ),
    h('p.muted', h('code', 'intentd dev'), ' keeps its tokens in ', h('code', '.intentd/tokens/')),
  );
}
