import { startService } from '../../support/service.ts';
import { until } from '../../support/until.ts';
import type { SecretSearch } from './secrets.ts';

/** One intentd process and its successors, as under a supervisor. */
export class Member {
  /** Ends that no fault asked for. */
  readonly crashes: string[] = [];
  private service;
  private isEnding = false;

  constructor(
    readonly name: string,
    private readonly options: { dir: string; role: string; env: object },
    private readonly search: SecretSearch,
  ) {}

  get url(): string {
    return this.service.url;
  }

  /** A process that loses the database as it starts may exit, and is started again. */
  async start(): Promise<void> {
    const start = () =>
      startService({ ...this.options, flags: [], onOutput: this.search.reader(`the log of ${this.name}`) });
    const service = await until(start, { timeoutMs: 120_000, what: `${this.name} to start` });
    this.service = service;
    this.isEnding = false;
    void service.exited.then((code) => {
      if (this.isEnding) return;
      this.crashes.push(`${this.name} ended by itself (${code}): ${service.output().slice(-1500)}`);
      return this.start();
    });
  }

  signal(signal: NodeJS.Signals): void {
    this.service.signal(signal);
  }

  async kill(): Promise<void> {
    this.isEnding = true;
    await this.service?.kill();
  }

  async drain(): Promise<void> {
    this.isEnding = true;
    const code = await this.service.stop();
    if (code !== 0) this.crashes.push(`${this.name} answered SIGTERM with the exit code ${code}`);
  }
}
