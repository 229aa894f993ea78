import type { JsonObject } from '../../contract/json.ts';
import { compileParams } from '../../workspace/params/compile.ts';
import { stepFor, stepsByFormat } from '../../workspace/params/spellings.ts';
import { SchemaTree } from '../../workspace/params/tree.ts';
import { typesOf } from './dialects.ts';
import { mend } from './mend.ts';

/** What each step gives. A provider whose `pattern` wants another spelling must get the agent's own. */
const samples: Record<string, string[]> = {
  instant: ['2030-01-31T14:30:00Z', '2030-01-31T14:30:00.250Z'],
  uuid: ['123e4567-e89b-42d3-a456-426614174000'],
  email: ['name@example.com'],
  phone: ['+12025550100'],
};

function takesSamples(node: JsonObject, step: string): boolean {
  // Compiling is slow, and most such fields say nothing that a sample could break.
  const { type, description, format, ...more } = node;
  if (Object.keys(more).length === 0 && (format === undefined || stepsByFormat.get(format) === step)) return true;
  const field = compileParams({ properties: { value: node } });
  return field.ok && (samples[step] ?? []).every((value) => field.prepare({ value }).errors.length === 0);
}

/** The member that a schema describes, or whose items or alternatives it describes. */
function nameAt(path: readonly (string | number)[]): string {
  return String(path[path.lastIndexOf('properties') + 1] ?? '');
}

/** Gives each time, UUID, address and phone number its `normalize` step, since any of them may become the key. */
export function addSpellingSteps(schema: JsonObject, notes: string[]): void {
  const { paths } = new SchemaTree(schema);
  let added = false;
  for (const [node, path] of paths) {
    const step = typesOf(node).includes('string') && !node.normalize && stepFor(nameAt(path), [node.format]);
    if (!step || !takesSamples(node, step)) continue;
    node.normalize = [step];
    added = true;
  }
  // A step cannot stand under a test, or on one of several alternatives that take strings.
  if (added) mend(schema, notes);
  if ([...paths.keys()].some(({ normalize }) => String(normalize) === 'instant')) {
    notes.push('"normalize: [instant]" sends a time in UTC. Remove it where the provider needs the local offset.');
  }
}
