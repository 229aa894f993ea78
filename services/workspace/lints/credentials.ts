import { snakeCase } from '../../kernel/text/snake-case.ts';
import type { Declaration } from '../actions/declaration.ts';
import type { Shape } from '../cel/shape.ts';
import type { SourceNode } from '../files/source-node.ts';
import { type Lint, lintAt } from './lint.ts';

// Names are matched in snake case, and by their end: `password_hint` and `secret_name` hold no secret.
const credentialName = new RegExp(
  `(^|_)(${[
    'pass_?(word|phrase)|passwd|secret|credentials|jwt',
    '(api|access|secret|private|signing)_?key',
    // Most tokens are cursors, handles or counts, so only these kinds count.
    '(access|refresh|auth|oauth2?|bearer|api|id|session|bot|user|admin|personal|github|gitlab|slack)_?token',
  ].join('|')})$|^(token|authorization|bearer|cookie|credential)$`,
);
/** Such as `has_password`, where a schema leaves the type open. */
const questionName = /^(has|is|use|include|require|requires|generate|reset)_/;

function looksLikeCredential(name: string, { type, schemas }: Shape): boolean {
  if (schemas.some((schema) => schema.enum !== undefined || schema.const !== undefined)) return false;
  if (type !== 'string' && type !== 'any') return false;
  const snake = snakeCase(name);
  return credentialName.test(snake) && !questionName.test(snake);
}

/** As near to the param as its own file goes: a reference leads elsewhere. */
const nearest = (node: SourceNode, ...path: string[]): SourceNode =>
  node.at(...path).value === undefined ? node : node.at(...path);

export function lintCredentials({ node, shape: params }: Declaration): Lint[] {
  const seen = new Set<Shape>();
  function within(shape: Shape, at: SourceNode, prefix: string): Lint[] {
    if (seen.has(shape)) return [];
    seen.add(shape);
    const members = [...shape.fields].flatMap(([name, field]) => {
      const inner = nearest(at, 'properties', name);
      if (!looksLikeCredential(name, field)) return within(field, inner, `${prefix}${name}.`);
      const message = `The param "${prefix}${name}" looks like a credential. A param passes through the model, and is kept in the ledger. Put the credential on the connector, or a user's own behind "auth: { type: broker }".`;
      return lintAt(inner, 'credential-param', message);
    });
    return [...members, ...(shape.rest ? within(shape.rest, nearest(at, 'items'), prefix) : [])];
  }
  return within(params, node.at('params'), '');
}
