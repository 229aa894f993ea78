import { applyEdits, createScanner, findNodeAtLocation, type JSONPath, type Node, parseTree } from 'jsonc-parser';
import type { Json } from '../../contract/json.ts';

// jsonc-parser's own `modify` lays out the neighbors of an edit anew, and a removal takes comments with it.

const endOf = (node: Node): number => node.offset + node.length;

function inline(value: Json): string {
  return Array.isArray(value) ? `[${value.map(inline).join(', ')}]` : JSON.stringify(value);
}

/** The text of a value in JSON with comments. Each edit touches only its own tokens, and `remove` undoes an insertion. */
export class JsonText {
  constructor(public text: string) {}

  textAt(path: JSONPath): string {
    const node = this.#node(path);
    return this.text.slice(node.offset, endOf(node));
  }

  set(path: JSONPath, value: Json): void {
    const node = this.#node(path);
    this.#splice(node.offset, endOf(node), inline(value));
  }

  rename(path: JSONPath, name: string): void {
    const key = this.#item(path).children?.[0] as Node;
    this.#splice(key.offset, endOf(key), inline(name));
  }

  addAfter(path: JSONPath, name: string, value: Json): void {
    const member = this.#item(path);
    const space = this.text[this.#node(path).offset - 1] === ' ' ? ' ' : '';
    const added = `,${this.#breakBefore(member) || space}${inline(name)}:${space}${inline(value)}`;
    this.#splice(endOf(member), endOf(member), added);
  }

  /** Puts items at the start of an array, or members, as pairs, at the start of an object. */
  prepend(path: JSONPath, items: readonly (string | [name: string, value: string])[]): void {
    const parent = this.#node(path);
    const first = parent.children?.[0];
    const texts = items.map((item) => [item].flat().map(inline).join(': '));
    const lineBreak = first && this.#breakBefore(first);
    const added = texts.map((text) => (lineBreak ? `${lineBreak}${text},` : `${text}, `)).join('');
    this.#splice(parent.offset + 1, parent.offset + 1, first ? added : texts.join(', '));
  }

  remove(path: JSONPath): void {
    const item = this.#item(path);
    const siblings = item.parent?.children ?? [];
    const previous = siblings[siblings.indexOf(item) - 1];
    const ownComma = this.#commaAfter(item);
    const comma = ownComma ?? (previous && this.#commaAfter(previous));
    const isAdjacent = ownComma === endOf(item);
    const end = endOf(item) + (isAdjacent ? 1 : 0);
    const rest = this.text.slice(end);
    // A line that goes on with more than a comment must not be joined to the one above, which may end in a comment.
    const lineBreak = /^[ \t]*(\r?\n|\/\/)/.test(rest) ? this.#breakBefore(item) : '';
    const spaceBefore = ownComma === undefined && previous && this.text[item.offset - 1] === ' ' ? 1 : 0;
    const spaceAfter = !lineBreak && isAdjacent && rest.startsWith(' ') ? 1 : 0;
    const start = item.offset - (lineBreak.length || spaceBefore);
    this.text = applyEdits(this.text, [
      { offset: start, length: end + spaceAfter - start, content: '' },
      ...(comma === undefined || isAdjacent ? [] : [{ offset: comma, length: 1, content: '' }]),
    ]);
  }

  #node(path: JSONPath): Node {
    return findNodeAtLocation(parseTree(this.text, [], { allowTrailingComma: true }) as Node, path) as Node;
  }

  /** A member with its name, or an item of an array. */
  #item(path: JSONPath): Node {
    const node = this.#node(path);
    return node.parent?.type === 'property' ? node.parent : node;
  }

  /** With the indentation. Empty unless the node begins its line. */
  #breakBefore(node: Node): string {
    return /\r?\n[ \t]*$/.exec(this.text.slice(0, node.offset))?.[0] ?? '';
  }

  #commaAfter(node: Node): number | undefined {
    const scanner = createScanner(this.text, true);
    scanner.setPosition(endOf(node));
    scanner.scan();
    return this.text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
  }

  #splice(start: number, end: number, content: string): void {
    this.text = applyEdits(this.text, [{ offset: start, length: end - start, content }]);
  }
}
