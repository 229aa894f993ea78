import type { Json } from '../../contract/json.ts';
import type { ActionSummary } from '../../contract/operations.ts';
import type { Receipt } from '../../contract/receipt.ts';
import { isObject } from './values.ts';

export interface Total {
  action: string;
  /** The values, such as a currency, that all in this group share. */
  kinds: string[];
  count: number;
  sums: [field: string, sum: string][];
}

type Shape = Pick<ActionSummary, 'action' | 'key' | 'cosmetic' | 'params'>;

const namesUnit = /currency|^units?$|_units?$/i;
const namesThing = /(^|[._])id$|[a-z]Id$/;

/** By dotted path. Lists are left out: their items are not one quantity. */
const leavesOf = (value: Json | undefined, path: string[] = []): [string, Json | undefined][] =>
  isObject(value)
    ? Object.entries(value).flatMap(([name, member]) => leavesOf(member, [...path, name]))
    : [[path.join('.'), value]];

/** Whole numbers exactly, and fractions without the noise of binary arithmetic. */
const sumOf = (numbers: number[]): string =>
  numbers.every(Number.isInteger)
    ? String(numbers.reduce((sum, each) => sum + BigInt(each), 0n))
    : String(Number(numbers.reduce((sum, each) => sum + each, 0).toPrecision(13)));

/** Adds up each numeric param that names no thing. Actions stay apart, and so do currencies, units and each `enum`'s values. */
export function totalsOf(receipts: Pick<Receipt, 'action' | 'params'>[], actions: Shape[]): Total[] {
  const groups = new Map<string, Omit<Total, 'sums'> & { numbers: Map<string, number[]> }>();
  for (const { action, params } of receipts) {
    const shape = actions.find((each) => each.action === action);
    const schema = new Map(leavesOf(shape?.params));
    const isKind = (path: string) =>
      namesUnit.test(path) || schema.has(`${path.replace(/(^|\.)/g, '$1properties.')}.enum`);
    const skipped = [...(shape?.cosmetic ?? []), ...(Array.isArray(shape?.key) ? shape.key : [])];
    const leaves = leavesOf(params).sort(([a], [b]) => (a < b ? -1 : 1));

    const parts = leaves.filter(([path]) => isKind(path));
    const name = JSON.stringify([action, parts]);
    const group = groups.get(name) ?? {
      action,
      kinds: parts.map(([, value]) => String(value)),
      count: 0,
      numbers: new Map(),
    };
    groups.set(name, group);
    group.count++;
    for (const [path, value] of leaves) {
      if (typeof value !== 'number' || isKind(path) || namesThing.test(path) || skipped.includes(path)) continue;
      group.numbers.set(path, [...(group.numbers.get(path) ?? []), value]);
    }
  }
  return [...groups.values()].map(({ numbers, ...group }) => ({
    ...group,
    sums: [...numbers].map(([path, each]) => [path, sumOf(each)]),
  }));
}
