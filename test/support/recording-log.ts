type Level = 'debug' | 'info' | 'warn' | 'error';

/** A `Log` that keeps its lines. */
export function recordingLog() {
  const lines: { level: Level; fields: object; message: string }[] = [];
  const write = (level: Level) => (fields: object, message: string) => void lines.push({ level, fields, message });
  return {
    debug: write('debug'),
    info: write('info'),
    warn: write('warn'),
    error: write('error'),
    lines,
    messages: (level: Level) => lines.filter((line) => line.level === level).map((line) => line.message),
  };
}
