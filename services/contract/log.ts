type Write = (fields: object, message: string) => void;

/** The part of pino that the services use. Params, results and secrets are never passed to it. */
export interface Log {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
}

/** An error's own words, and none of its fields: those of a database error can quote a row. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.message || ('code' in error ? String(error.code) : error.name);
}
