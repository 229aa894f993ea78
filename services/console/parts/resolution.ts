import type { Json } from '../../contract/json.ts';
import type { ResolveRequest } from '../../contract/operations.ts';
import type { Receipt } from '../../contract/receipt.ts';
import { fill, h } from '../dom.ts';
import { doubtView } from './grounds.ts';
import { field } from './layout.ts';

type Outcome = ResolveRequest['outcome'];

const choices: Record<Outcome, { title: string; text: string; confirm: string }> = {
  succeeded: {
    title: 'It happened',
    text: 'The receipt becomes succeeded. Nothing is sent.',
    confirm: 'Mark as succeeded',
  },
  failed: {
    title: 'It did not happen',
    text: 'The receipt becomes failed, and the agent may try anew.',
    confirm: 'Mark as failed',
  },
  resend: {
    title: 'Send it again',
    text: 'If the first send did take effect, this can make it happen twice. intentd cannot undo that.',
    confirm: 'Send it again',
  },
};

/** The part of the dialog that settles an `unknown`. No outcome is chosen in advance. */
export function resolution(receipt: Receipt, confirm: HTMLButtonElement) {
  let outcome: Outcome | undefined;
  const result = h('textarea.mono', { rows: 1, spellcheck: 'false', placeholder: '{ "id": "…" }' });
  const resultField = field(
    'Result as JSON (optional)',
    result,
    'Later steps that need this result read it from here.',
  );
  resultField.hidden = true;

  const options = (Object.keys(choices) as Outcome[]).map((value) => {
    function onchange(): void {
      outcome = value;
      resultField.hidden = value !== 'succeeded';
      fill(confirm, choices[value].confirm).className = value === 'resend' ? 'danger' : 'primary';
    }
    return h(
      `label.choice.${value}`,
      h('input', { type: 'radio', name: 'outcome', value, required: true, onchange }),
      h('span', h('strong', choices[value].title), h('small', choices[value].text)),
    );
  });

  return {
    element: [
      h('div.labelled', doubtView(receipt)),
      h('fieldset', h('legend', 'What did you find?'), options),
      resultField,
    ],
    read: () => ({ outcome, result: outcome === 'succeeded' ? parse(result.value) : undefined }),
  };
}

function parse(text: string): Json | undefined {
  if (text.trim() === '') return undefined;
  let isExact = true;
  let value: Json;
  try {
    value = JSON.parse(text, (_name, member) => {
      if (typeof member === 'number' && Math.abs(member) > Number.MAX_SAFE_INTEGER) isExact = false;
      return member;
    });
  } catch {
    throw new Error('The result is not JSON. Mend it, or leave it empty.');
  }
  if (!isExact) throw new Error('The result holds a number too large to keep exactly. Put it in quotes.');
  return value;
}
