import type { LogEntry } from '../call-log.ts';
import type { Service } from '../service/service.ts';
import type { Deliveries } from './deliveries.ts';
import type { Sender } from './sending.ts';

export interface WritesOptions {
  service: Service;
  observe: boolean;
  /** How long a held call waits. Undefined: by whether the client takes progress. */
  waitMs: number | undefined;
  /** A digest of where the server now works. */
  instance(): string;
  tell(text: string): void;
  log(entry: LogEntry): void;
}

export interface WritesContext extends WritesOptions {
  sender: Sender;
  deliveries: Deliveries;
}
