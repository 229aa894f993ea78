import type { ActionList, ActionSummary, Pause, PauseList, ServiceStatus } from '../contract/operations.ts';
import type { WorkspaceNames } from '../contract/overview.ts';
import type { ReceiptPage } from '../contract/receipt.ts';
import type { Credential } from './credential.ts';

const pageSizeMax = 500;

/** One signed-in operator or viewer, and what every page needs to know of the service. */
export class Session {
  actions: ActionSummary[] = [];
  names: WorkspaceNames = { agents: [], connectors: [], limits: [], needs: [] };
  pauses: Pause[] = [];
  private actionsPolicy = '';

  private constructor(
    private readonly credential: Credential,
    public status: ServiceStatus,
  ) {}

  static async open(credential: Credential): Promise<Session> {
    const session = new Session(credential, await credential.request<ServiceStatus>('GET', 'status'));
    await session.readActions();
    return session;
  }

  get mayOperate(): boolean {
    return this.status.principal.role === 'operator';
  }

  action(name: string): ActionSummary | undefined {
    return this.actions.find(({ action }) => action === name);
  }

  async refresh(): Promise<void> {
    const [status, pauses] = await Promise.all([this.get<ServiceStatus>('status'), this.get<PauseList>('pauses')]);
    this.status = status;
    this.pauses = pauses.data;
    await this.readActions();
  }

  private async readActions(): Promise<void> {
    const { policy } = this.status;
    if (policy === this.actionsPolicy) return;
    const [actions, names] = await Promise.all([
      this.get<ActionList>('actions'),
      this.get<WorkspaceNames>('workspace'),
    ]);
    this.actions = actions.data;
    this.names = names;
    this.actionsPolicy = policy;
  }

  get<Reply>(path: string, query: Query = {}): Promise<Reply> {
    return this.credential.request('GET', path + queryText(query));
  }

  /** Page after page, up to `max` receipts. */
  async receipts(query: Query, max: number): Promise<ReceiptPage> {
    const all: ReceiptPage = { data: [], next_cursor: null };
    do {
      const limit = Math.min(max - all.data.length, pageSizeMax);
      const page = await this.get<ReceiptPage>('receipts', { ...query, limit, cursor: all.next_cursor });
      all.data.push(...page.data);
      all.related = { ...all.related, ...page.related };
      all.next_cursor = page.next_cursor;
    } while (all.next_cursor && all.data.length < max);
    return all;
  }

  send<Reply>(method: 'POST' | 'DELETE', path: string, body?: object): Promise<Reply> {
    return this.credential.request(method, path, body);
  }
}

export type Query = Record<string, string | number | null | undefined>;

export function queryText(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : '';
}
