/** Counts by the value of one label. The values always come from a fixed list. */
export type Counts = Record<string, number>;

export type Labels = Record<string, string | number>;
export type Sample = { value: number; labels: Labels; metricName?: string };
/** `aggregator` says how the workers' values make the service's. */
export type Family = { name: string; type: string; help: string; aggregator: 'sum' | 'min' | 'max'; values: Sample[] };

export const family =
  (type: string) =>
  (name: string, help: string, values: Sample[] | number, aggregator: Family['aggregator'] = 'sum') => ({
    name: `intentd_${name}`,
    type,
    help,
    aggregator,
    values: typeof values === 'number' ? [{ value: values, labels: {} }] : values,
  });
export const counter = family('counter');
export const gauge = family('gauge');

export const by = (label: string, counts: Counts, labels: Labels = {}): Sample[] =>
  Object.entries(counts).map(([name, value]) => ({ value, labels: { ...labels, [label]: name } }));
