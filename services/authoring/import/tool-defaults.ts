import type { ActionFile } from '../../contract/files/action.ts';

/** The two of an MCP tool's `annotations` that bear on its key. */
export interface ToolHints {
  readOnlyHint?: unknown;
  idempotentHint?: unknown;
}

export interface ToolDefaults {
  kind: 'read' | 'idempotent' | 'write';
  /** For the top of the action's file. */
  members: Pick<ActionFile, 'key'> & Partial<Pick<ActionFile, 'remember' | 'repeat' | 'retry_after_error'>>;
  /** For its `execute`. */
  execute: { idempotent?: true };
}

/** How to key a tool of which only its server's hints are known. Any hint but `true` counts as absent. */
export function toolDefaults(hints: ToolHints | null | undefined): ToolDefaults {
  const harmlessTwice = { members: { key: 'none' }, execute: { idempotent: true } } as const;
  if (hints?.readOnlyHint === true) return { kind: 'read', ...harmlessTwice };
  if (hints?.idempotentHint === true) return { kind: 'idempotent', ...harmlessTwice };
  return {
    kind: 'write',
    members: { key: 'all', remember: '1h', repeat: 'allow', retry_after_error: true },
    execute: {},
  };
}
