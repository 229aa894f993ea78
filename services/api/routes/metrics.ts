import type { App, Vitals } from '../context.ts';
import { guarded } from '../route.ts';

export function metricsRoutes(app: App, vitals: Vitals): void {
  app.get(
    '/metrics',
    guarded(vitals, ['operator', 'viewer'], async (_call, { principal }) => {
      const { scrape } = await import('../metrics/scrape.ts');
      const { text, contentType } = await scrape(vitals, principal.tenant);
      return new Response(text, { headers: { 'content-type': contentType, 'cache-control': 'no-store' } });
    }),
  );
}
