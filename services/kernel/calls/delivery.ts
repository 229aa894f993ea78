import type { DeliveryRequest } from '../../contract/grant.ts';
import { advance } from '../lifecycle.ts';
import { type CallFacts, noCallFacts } from '../phase.ts';
import type { Change, IntentRecord } from '../record.ts';

/** Past this many, a further client is asked and not given a replay. */
export const replaysMax = 8;

/** Records what a caller tells of who got an intent's answer, or waits for it. Null: it is no news. */
export function noteDelivery(record: IntentRecord, told: DeliveryRequest, now: number): Change | null {
  const { call } = record.state;
  const news = newsIn(told, record, call ?? noCallFacts, now);
  return news && advance(record, now, { call: { ...(call ?? noCallFacts), ...news } });
}

function newsIn(
  { event, client }: DeliveryRequest,
  { state }: IntentRecord,
  call: CallFacts,
  now: number,
): Partial<CallFacts> | null {
  const isRunning = state.phase.is === 'sending';
  switch (event) {
    case 'stalled':
      return isRunning && call.stalledAt === null ? { stalledAt: now } : null;
    case 'stopped':
      return isRunning && !call.isStopped ? { isStopped: true } : null;
    case 'replayed':
      return call.replayedTo.includes(client) || call.replayedTo.length >= replaysMax
        ? null
        : { replayedTo: [...call.replayedTo, client] };
    default: {
      const received = { received: true, missed: false, doubted: null }[event];
      return state.status === 'succeeded' && call.received !== received ? { received } : null;
    }
  }
}
