import type { Json } from '../../contract/json.ts';
import type { FieldError } from '../../contract/problem.ts';
import type { Repair } from '../../contract/receipt.ts';
import { Conforming, type ConformOptions } from './conform.ts';
import { explain } from './explain.ts';
import type { Form } from './forms.ts';
import { PastBound } from './past-bound.ts';
import type { SchemaPath } from './tree.ts';
import type { Validator } from './validator.ts';

/** A pass can settle the branch of one more level of nested alternatives. Real schemas need two passes. */
const passesMax = 8;

interface Conformed {
  value: Json;
  repairs: Repair[];
  errors: FieldError[];
  values: number;
  reordered: boolean;
  recomposed: boolean;
}

/**
 * Repairs and normalizes until nothing changes, so that the executor gets the same params when it checks them again.
 */
export function conform(sent: Json, alternatives: readonly Form[], options: ConformOptions): Conformed {
  const repairs: Repair[] = [];
  let reordered = false;
  let recomposed = false;
  let before = sent;
  for (let passes = 0; passes < passesMax; passes++) {
    const pass = new Conforming(options);
    const value = pass.value(before, alternatives);
    repairs.push(...pass.repairs);
    reordered ||= pass.reordered;
    recomposed ||= pass.recomposed;
    if (!pass.chose || JSON.stringify(value) === JSON.stringify(before)) {
      return { value, repairs, errors: pass.errors, values: pass.values, reordered, recomposed };
    }
    before = value;
  }
  throw new PastBound(
    'It is not clear which alternatives of the schema are meant. Send each value in its declared type.',
  );
}

/**
 * Conforms a value, and validates it in NFC against the schema at `path`. It keeps the agent's own Unicode spelling if
 * that fits too, so that a provider never gets what the schema would refuse.
 */
export function prepare(
  sent: Json,
  alternatives: readonly Form[],
  validator: Validator,
  path: SchemaPath = [],
  verbatim = false,
) {
  const errorsOf = ({ value, values, errors }: Conformed) => {
    const faults = validator.faults(value, values, path);
    return faults.length + errors.length === 0 ? errors : explain(faults, alternatives, value, errors);
  };
  const options = { defaults: true, sort: true, nfc: !verbatim, verbatim };
  const conformed = conform(sent, alternatives, options);
  let errors = errorsOf(conformed);
  if (errors.length > 0 && conformed.reordered) {
    // Pointers are into the request, so they must count items in the order in which they were sent.
    const asSent = errorsOf(conform(sent, alternatives, { ...options, sort: false }));
    if (asSent.length > 0) errors = asSent;
  }
  const written =
    errors.length === 0 && !verbatim && conformed.recomposed
      ? conform(sent, alternatives, { ...options, nfc: false })
      : null;
  const { value } = written && errorsOf(written).length === 0 ? written : conformed;
  return { value, repairs: conformed.repairs, errors };
}
