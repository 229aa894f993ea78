/** It gives what puts these tables back to how they are now. Their rows are never changed in place. */
export function backUpTables(tables: Map<string, unknown>[]): () => void {
  const copies = tables.map((table) => new Map(table));
  return () => {
    for (const [at, table] of tables.entries()) {
      table.clear();
      for (const [key, row] of copies[at]) table.set(key, row);
    }
  };
}
