import { spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** Compiles a folder as a user's strict project that has intentd installed. Gives the compiler's complaints. */
export function compileProject(dir: string, options: object = {}): string {
  mkdirSync(join(dir, 'node_modules'));
  symlinkSync(resolve('.'), join(dir, 'node_modules/intentd'));
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', skipLibCheck: true, ...options };
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const compiler = resolve('node_modules/typescript/bin/tsc');
  const { status, stdout, stderr } = spawnSync(process.execPath, [compiler, '-p', dir], { encoding: 'utf8' });
  return status === 0 ? '' : `${stdout}${stderr}exit ${status}`;
}
