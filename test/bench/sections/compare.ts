import { counted, duplicates, medians, printTable, using, warmUp, whole } from '../measure.ts';
import { startDbos, startIntentd, startProxy, startRestate } from '../systems.ts';

const partitionCounts = [1, 2, 4, 24];
const cells = ['1 client', '64 clients', '256 clients', 'duplicates'];

async function allCells(bench, system, deduplicates = true) {
  await warmUp(bench, system);
  const at = (clients) => counted(bench, system, { clients, seconds: bench.seconds });
  const [one, some, many] = [await at(1), await at(64), await at(256)];
  const figures = { '1 client': one.rate, '64 clients': some.rate, '256 clients': many.rate, p50: one.p50 };
  return deduplicates ? { ...figures, duplicates: (await duplicates(bench, system)).rate } : figures;
}

async function bestPartitionCount(bench) {
  const probe = (count) => () =>
    using(startRestate(bench, count), async (system) => {
      await warmUp(bench, system);
      return { rate: (await counted(bench, system, { clients: 64, seconds: bench.seconds })).rate };
    });
  const label = (count) => `Restate with ${count} partitions`;
  const found = await medians(
    { rounds: 1 },
    Object.fromEntries(partitionCounts.map((count) => [label(count), probe(count)])),
  );
  return partitionCounts.toSorted((a, b) => found[label(b)].rate - found[label(a)].rate)[0];
}

function report(title, found, baseline) {
  const cell = (figures, name) => {
    if (figures[name] === undefined) return '';
    const base = found[baseline]?.[name];
    return whole(figures[name]) + (base ? ` (${(figures[name] / base).toFixed(2)}×)` : '');
  };
  const rows = Object.entries(found).map(([name, figures]) => [
    name,
    ...cells.map((one) => cell(figures, one)),
    figures.p50.toFixed(1),
  ]);
  printTable(title, ['', ...cells, 'p50 at 1 client, ms'], rows);
}

export async function compare(bench) {
  const entries = {
    intentd: () => using(startIntentd(bench, { mode: bench.bestMode }), (system) => allCells(bench, system)),
  };
  let baseline = 'Hono proxy, no guard';
  if (bench.withPeers) {
    const partitions = bench.partitions ?? (await bestPartitionCount(bench));
    baseline = `Restate, ${partitions} partitions`;
    entries[baseline] = () => using(startRestate(bench, partitions), (system) => allCells(bench, system));
    entries.DBOS = () => using(startDbos(bench), (system) => allCells(bench, system));
  }
  entries['Hono proxy, no guard'] = () => using(startProxy(bench), (system) => allCells(bench, system, false));
  report(
    `Intents a second, end to end, on ${bench.bestMode}. Ratios are to: ${baseline}`,
    await medians(bench, entries),
    baseline,
  );
}

export async function modes(bench) {
  const entry = (mode) => [mode, () => using(startIntentd(bench, { mode }), (system) => allCells(bench, system))];
  const found = await medians(bench, Object.fromEntries(['postgres+redis', 'postgres', 'embedded'].map(entry)));
  report('Intents a second in each storage mode', found, 'postgres+redis');
}
