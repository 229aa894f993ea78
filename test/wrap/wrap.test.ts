import { afterAll, beforeAll, describe } from 'vitest';
import { writeWorkspace } from '../support/workspace.ts';
import { calls } from './calls.ts';
import { operating } from './operating.ts';
import { realServers } from './real-servers.ts';
import { repeats } from './repeats.ts';
import { retries } from './sequences/retries.ts';
import { sequences } from './sequences/sequences.ts';
import { holdService } from './support.ts';
import { transports } from './transports.ts';

// Making a ledger is what takes time, so all of these share one.
const dir = writeWorkspace({});
let service;
beforeAll(async () => {
  service = await holdService(dir);
});
afterAll(() => service.release());

describe('calls', () => calls(dir, () => service.operator));
describe('repeats', () => repeats(dir, () => service.operator));
describe('operating', () => operating(dir, () => service));
describe('transports', () => transports(dir));
describe('real servers', () => realServers(dir));
describe('sequences', () => sequences(dir));
describe('retries on real servers', () => retries(dir, () => service.operator));
