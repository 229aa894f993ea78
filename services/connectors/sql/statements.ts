import postgres from 'postgres';
import { parseExactJson } from '../../contract/exact-json.ts';
import type { Json } from '../../contract/json.ts';
import type { SqlStatement } from '../../contract/provider.ts';

/** Keeps receipts small. `count` still gives the full number of rows. */
const rowsKeptMax = 100;

/** Postgres infers the type of a parameter that is declared `unknown`. */
const unknownOid = 705;
const textOid = 25;

const exactInteger = (digits: string) => (Number.isSafeInteger(Number(digits)) ? Number(digits) : digits);
/** By type: bigint, json and jsonb stay exact; bytea, date and timestamp keep the server's text. */
const parsers = { 20: exactInteger, 114: parseExactJson, 3802: parseExactJson, 17: null, 1082: null, 1114: null };

/** SQLSTATEs that speak of the server's state, not of the statement: connection, rollback, resources, shutdown, locks. */
export const passingStates = /^(08|40|53|57|58|XX|55P03|55006|25006|25P0[34])/;

const comments = /--[^\n]*|\/\*[\s\S]*?\*\//g;
const transactionControl = /^[\s;]*(begin|start|commit|end|rollback|abort|prepare\s+transaction)\b/i;

/** A statement that ends the transaction could commit the effect without its `ref`, or the reverse. */
export function controlsTransaction({ text }: SqlStatement): boolean {
  return transactionControl.test(text.replace(comments, ' '));
}

export interface TypedStatement extends SqlStatement {
  oids: readonly number[];
}

/**
 * Learns the parameters' types ahead of the transaction. Left to itself the driver asks half way through each
 * statement, and Postgres applies none of its timeouts to a client that stalls there, whatever locks it holds.
 */
export async function withTypes(sql: postgres.Sql, statement: SqlStatement): Promise<TypedStatement> {
  if (statement.values.length === 0) return { ...statement, oids: [] };
  try {
    const blanks = statement.values.map(() => null);
    return { ...statement, oids: (await sql.unsafe(statement.text, blanks).describe()).types };
  } catch (error) {
    // It may depend on an earlier statement. If it is simply wrong, it fails again in the transaction, which holds the
    // `ref`.
    if (error instanceof postgres.PostgresError && !passingStates.test(error.code)) return { ...statement, oids: [] };
    throw error;
  }
}

export function asText(sql: postgres.TransactionSql, value: string) {
  return sql.typed(value, textOid);
}

export async function run(sql: postgres.TransactionSql, statement: TypedStatement) {
  const values = statement.values.map((value, index) => sql.typed<Json>(value, statement.oids[index] ?? unknownOid));
  const rows: unknown[] = [];
  let returned = 0;
  // The extended protocol takes one statement, so no second one can hide behind a semicolon.
  const query = sql.unsafe(statement.text, values, { simple: false }).parsers(parsers);
  const { count } = await query.forEach((row) => {
    if (returned++ < rowsKeptMax) rows.push(row);
  });
  return { count: count ?? returned, rows };
}
