import type { Command } from 'commander';
import type { VerifyOptions } from '../verify.ts';

export function registerVerify(program: Command): void {
  program
    .command('verify')
    .description('Check a signed receipt against saved public keys. It needs no service, token or network.')
    .argument('<proof>', 'the JWS, a file that holds it or the reply of /proof, or - for stdin')
    .requiredOption('--jwks <file>', 'the saved /.well-known/jwks.json')
    .option('--params <json>', 'params that it must bind: JSON or @file')
    .option('--result <json>', 'a result that it must bind: JSON or @file')
    .option('--json', 'print JSON')
    .action(async (proof: string, options: VerifyOptions) => (await import('../verify.ts')).verify(proof, options));
}
