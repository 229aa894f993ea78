import type { Json, JsonObject } from '../../contract/json.ts';
import type { ActionSummary } from '../../contract/operations.ts';
import type { Receipt } from '../../contract/receipt.ts';
import { type Child, fill, h } from '../dom.ts';
import { withLinks } from './links.ts';

// What is long is folded behind a line that says how much, so that no field can push another out of sight unnoticed.
const charactersShown = 400;
const linesShown = 6;
const membersShown = 24;
/** Deeper values are shown as JSON, since more columns would not fit a phone. */
const depthMax = 2;
const summaryValuesMax = 4;
const summaryCharactersMax = 80;

export const isObject = (value: Json | undefined): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Its content is made when it is first opened. */
export function folded(label: string, content: () => Child): HTMLElement {
  const body = h('div');
  return h('details', { ontoggle: () => body.hasChildNodes() || fill(body, content()) }, h('summary', label), body);
}

/** Drawn in the order in which it was sent, and set apart, so that it cannot reorder the text around it. */
export const isolated = (text: Child): HTMLElement => h('bdi', { dir: 'ltr' }, text);

/** What leads wherever a receipt is named. A summary holds an agent's words, so no id in it becomes a link. */
export const titleOf = ({ summary, action }: Receipt): Child => (summary ? isolated(summary) : action);

const startOf = (text: string, length: number): string => text.slice(0, length).replace(/\p{Cs}$/u, '');

export function longText(text: string): Child {
  const start = startOf(text, charactersShown).split('\n', linesShown).join('\n');
  const rest = text.slice(start.length);
  return [
    isolated(withLinks(start)),
    rest && folded(`${rest.length} more characters`, () => isolated(withLinks(rest))),
  ];
}

export function valueView(value: Json, depth = 0): Child {
  if (typeof value === 'string') return value === '' ? h('span.muted', 'empty') : h('span.string', longText(value));
  if (typeof value !== 'object' || value === null) return h('span.literal', String(value));
  const members = Object.entries(value);
  if (members.length === 0 || depth >= depthMax) return h('span.json', longText(JSON.stringify(value)));
  return membersView(members, depth);
}

function membersView(members: [string, Json][], depth: number, hints = new Map<string, string>()): Child {
  const list = (some: [string, Json][]) =>
    h(
      'dl.values',
      some.map(([name, value]) =>
        h(
          'div',
          h('dt', longText(name)),
          h('dd', valueView(value, depth + 1), hints.has(name) && h('small', hints.get(name))),
        ),
      ),
    );
  const rest = members.slice(membersShown);
  return [list(members.slice(0, membersShown)), rest.length > 0 && folded(`${rest.length} more`, () => list(rest))];
}

/** In the schema's order with cosmetic fields last: the agent does not choose what is read first. */
function orderedParams({ action: name, params }: Receipt, actions: ActionSummary[]) {
  const action = actions.find((each) => each.action === name);
  const properties = isObject(action?.params.properties) ? action.params.properties : {};
  const declared = Object.keys(properties);
  const rank = (member: string) =>
    action?.cosmetic.includes(member) ? declared.length + 1 : (declared.indexOf(member) + 1 || declared.length + 1) - 1;
  const members = Object.entries(params ?? {}).sort(([a], [b]) => rank(a) - rank(b));
  return { members, action, cosmetic: action?.cosmetic ?? [] };
}

/** A field's description, where its unit stands. An example's figure could be taken for the value, so it ends before one. */
export function unitHint(action: ActionSummary | undefined, field: string): string | undefined {
  const schema = isObject(action?.params.properties) ? action.params.properties[field] : undefined;
  const description = isObject(schema) ? schema.description : undefined;
  return typeof description === 'string' ? description.replace(/(?:^|[:;,.(])[^:;,.(]*\d.*$/s, '') : undefined;
}

/** A number is shown as it was sent. Its unit is never guessed: the schema's description stands beside it. */
export function paramsView(receipt: Receipt, actions: ActionSummary[]): Child {
  if (receipt.params === null) return h('p.muted', 'Erased.');
  const { members, action } = orderedParams(receipt, actions);
  const hints = new Map<string, string>();
  for (const [name, value] of members) {
    const hint = typeof value === 'number' && unitHint(action, name);
    if (hint) hints.set(name, hint);
  }
  return members.length > 0 ? membersView(members, 0, hints) : h('p.muted', 'None.');
}

/** A few values on one line, to tell the rows of a list apart. Text may be shortened, but a number never is. */
export function briefly(values: Json[]): HTMLElement {
  const items = values.slice(0, summaryValuesMax).map((value) => {
    if (typeof value === 'number') return h('span.number', value);
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    return h('span', isolated(startOf(text, summaryCharactersMax)), text.length > summaryCharactersMax && '…');
  });
  return h('span.brief', items);
}

export function paramsSummary(receipt: Receipt, actions: ActionSummary[]): HTMLElement {
  if (receipt.params === null) return h('span.muted', 'Erased');
  const { members, cosmetic } = orderedParams(receipt, actions);
  return briefly(members.filter(([name]) => !cosmetic.includes(name)).map(([, value]) => value));
}
