import { digestedIn } from '../../contract/digested.ts';
import { pointerTo } from '../../contract/json.ts';
import type { Action } from '../../kernel/catalog.ts';

/** The schema cannot judge a value that is known by its digest alone. The tool, which gets the value, does. */
export const passingDigests =
  (prepare: Action['prepare']): Action['prepare'] =>
  (given) => {
    const prepared = prepare(given);
    if (prepared.errors.length === 0) return prepared;
    const digested = digestedIn(prepared.params).map((path) => `${pointerTo(['params', ...path])}/`);
    const isAboutOne = (pointer: string) =>
      pointer !== '/params' && digested.some((each) => each.startsWith(`${pointer}/`));
    return { ...prepared, errors: prepared.errors.filter(({ pointer }) => !isAboutOne(pointer)) };
  };
