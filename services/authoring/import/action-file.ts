import { stringify } from 'yaml';
import { toolNameLengthMax } from '../../contract/offered-schema.ts';
import { plain } from '../../contract/plain.ts';
import { sha256 } from '../../kernel/json/digest.ts';
import type { Draft, Suggestion } from './draft.ts';
import { headingOf } from './drift.ts';

const digestLength = 6;

/** `issues/add-labels` gives issues.add_labels, and `createCharge` gives create_charge. */
export function slugOf(text: string): string {
  const snake = text.replace(/([a-z0-9])([A-Z])/g, '$1_$2').toLowerCase();
  const words = snake.split(/[/.]/).map((word) => word.replace(/[^a-z0-9]+/g, '_').replace(/^_|_$/g, ''));
  return words.filter(Boolean).join('.');
}

/** A name that is too long, empty or not alone in the document gets a digest, and so is the same on every import. */
export function actionNameOf(connector: string, { id, origin }: Pick<Draft, 'id' | 'origin'>, shared: boolean): string {
  const name = `${connector}.${slugOf(id)}`;
  if (!shared && name.length <= toolNameLengthMax && !name.endsWith('.')) return name;
  return `${name.slice(0, toolNameLengthMax - digestLength - 1)}_${sha256(origin).slice(0, digestLength)}`;
}

export const yaml = (value: object): string => stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });

export function comment(lines: readonly string[]): string {
  return lines.map((line) => `# ${plain(line)}\n`).join('');
}

/** `defaults` keys a tool by its server's hints. A read is always keyed so. */
export const isKeyed = (draft: Draft, defaults = false): boolean =>
  draft.defaults !== undefined && (defaults || draft.defaults.kind === 'read');

const keyAdvice = {
  read: 'The server says that this only reads, so every call is carried out.',
  idempotent: 'The server says that calling twice is harmless, so every call is carried out.',
  write: 'Only a call with all the same values counts as a retry. A key of business ids would recognize more.',
};

function keyDecision({ params, defaults }: Draft): string[] {
  const required = Array.isArray(params.required) ? params.required : [];
  return [
    ...(defaults?.kind === 'idempotent'
      ? ['The server hints that calling twice is harmless. If that is so, add "idempotent: true" to execute.']
      : []),
    'Decide which fields make two intents the same one. A second intent with the same values gets the first receipt.',
    `List business ids that a retry would repeat, or write "key: all". Required fields: ${required.join(', ') || 'none'}.`,
    'key: []',
  ];
}

/** Removing "# " from the start of a suggestion's lines puts it in force. */
function suggested(suggestions: readonly Suggestion[], under: Suggestion['under']): string {
  const indent = under === 'execute' ? '  ' : '';
  const linesOf = ({ advice, members }: Suggestion) => [
    `Suggested: ${advice}`,
    ...yaml(members)
      .trimEnd()
      .split('\n')
      .map((line) => indent + line),
  ];
  return comment(suggestions.filter((each) => each.under === under).flatMap(linesOf));
}

/** Gives the file's text once its suggestions are known, which is after the files that they name have been tried. */
export function actionFileOf(action: string, connector: string, draft: Draft, defaults = false) {
  const { description, params, execute, notes } = draft;
  const keyed = isKeyed(draft, defaults) ? draft.defaults : undefined;
  const head = [
    comment([...headingOf(draft), ...new Set(notes)]),
    yaml({ action, description }),
    keyed ? comment([keyAdvice[keyed.kind]]) + yaml(keyed.members) : comment(keyDecision(draft)),
  ].join('');
  const body = yaml({ params, execute: { connector, ...execute, ...keyed?.execute } });
  return (suggestions: readonly Suggestion[] = []): string =>
    head + suggested(suggestions, 'action') + body + suggested(suggestions, 'execute');
}
