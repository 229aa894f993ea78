import type { Json } from './json.ts';

/** May match too much. That is safe, since a match only selects the slower, exact parser. */
const mayHoldUnsafeNumber = /(?:^|[:,[])\s*-?(?:\d{16}|[\d.]+[eE])/;
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function quoteIfUnsafe(token: string): string {
  return token[0] !== '"' && Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER ? `"${token}"` : token;
}

/** `JSON.parse`, but a number beyond 2^53 becomes a string of its digits: a rounded id would name another thing. */
export function parseExactJson(text: string): Json | undefined {
  try {
    const value: Json = JSON.parse(text);
    return mayHoldUnsafeNumber.test(text) ? JSON.parse(text.replace(stringOrNumber, quoteIfUnsafe)) : value;
  } catch {
    return undefined;
  }
}
