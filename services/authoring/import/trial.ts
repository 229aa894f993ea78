import { isPair, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { Fault } from '../../contract/fault.ts';
import type { JsonObject } from '../../contract/json.ts';
import type { LoadError } from '../../contract/operations.ts';
import { fileBytesMax, type Snapshot } from '../../workspace/files/snapshot.ts';
import { compileSnapshot } from '../../workspace/load.ts';
import { yaml } from './action-file.ts';
import { Unimportable } from './draft.ts';

/** The dotted keys that lead to an error. Its line would say nothing, since the file is never written. */
function keysAt(text: string, { line, column }: LoadError): string {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter });
  const offset = (lineCounter.lineStarts[line - 1] ?? 0) + column - 1;
  let keys: unknown[] = [];
  visit(document, {
    Pair(_, pair, ancestors) {
      if (!isScalar(pair.key) || (pair.key.range?.[0] ?? 0) > offset) return;
      keys = [...ancestors.filter(isPair), pair].map(({ key }) => (isScalar(key) ? key.value : ''));
    },
  });
  return keys.join('.');
}

/** Gives a function that loads one action file beside its connector, and throws `Unimportable` if it has a fault. */
export async function trialLoader(snapshot: Snapshot, name: string, connector: JsonObject) {
  const infra = { file: 'infra/intentd.yaml', text: yaml({ principals: [], connectors: { [name]: connector } }) };
  const firstFault = async (...others: { file: string; text: string }[]) => {
    const files = [infra, ...others].map((each) => ({ ...each, digest: '', stamp: null }));
    const loaded = await compileSnapshot({ ...snapshot, files, errors: [] }, { env: {}, secrets: 'none', lazy: true });
    return loaded.ok ? undefined : loaded.errors[0];
  };
  const ownFault = await firstFault();
  if (ownFault) throw new Fault(`The connector would not load: ${ownFault.message}`);

  return async (file: string, text: string): Promise<void> => {
    if (Buffer.byteLength(text) > fileBytesMax) throw new Unimportable('Its file would be larger than 4 MiB.');
    const fault = await firstFault({ file, text });
    if (fault) throw new Unimportable(`At ${keysAt(text, fault)}: ${fault.message}`);
  };
}
