import { startGroup } from '../../contract/process-group.ts';
import type { Connect } from './connection.ts';
import { readLines } from './lines.ts';

export function overStdio([command = '', ...args]: readonly string[], env: NodeJS.ProcessEnv): Connect {
  return ({ onText, onEnd }) => {
    const { child, signal, end } = startGroup(command, args, { env, stderr: 'inherit' });
    let failure: Error | undefined;
    child.on('error', (error) => (failure ??= error));
    readLines(child.stdout, onText);
    // A terminal sends Ctrl-C to the wrap's group alone.
    const interrupt = () => signal('SIGINT');
    process.on('SIGINT', interrupt);

    child.on('close', (code, endedBy) => {
      process.off('SIGINT', interrupt);
      const mayHaveRun = child.pid !== undefined;
      const cause = mayHaveRun
        ? `The server ended with ${endedBy ?? `status ${code}`}`
        : `The server could not be started (${failure?.message})`;
      onEnd({ cause, mayHaveRun }, mayHaveRun ? (code ?? 1) : 1);
    });
    return { send: ({ text }) => void child.stdin.write(`${text}\n`), close: end };
  };
}
