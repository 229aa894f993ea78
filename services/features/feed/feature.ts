import { gauge } from '../../api/metrics/family.ts';
import type { Feature, Host } from '../feature.ts';
import { readSealingLag, Sealer } from './ledger/sealer.ts';
import { feedRoutes } from './routes.ts';

export function feed({ ledger }: Host): Feature {
  const sealer = new Sealer(ledger);
  return {
    routes: (api) => feedRoutes(api, sealer),
    start: () => sealer.start(),
    stop: () => sealer.close(),
    async ledgerMetrics(reader, tenant) {
      if (tenant !== null) return [];
      const { sealed, unsealed, oldest_seconds, has_past } = await readSealingLag(reader);
      return [
        gauge('feed_position', 'Entries that have been sealed into the feed.', sealed),
        gauge('feed_unsealed', 'Entries that are committed and not yet sealed.', unsealed),
        gauge('feed_lag_seconds', 'The age of the oldest of them.', oldest_seconds),
        gauge('feed_sealing_past', '1 while the events from before an upgrade are joining the feed.', Number(has_past)),
      ];
    },
  };
}
