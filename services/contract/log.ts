type Write = (fields: object, message: string) => void;

/** The part of pino that the services use. Params, results and secrets are never passed to it. */
export interface Log {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
}
