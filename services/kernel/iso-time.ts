const dayMs = 86_400_000;
const daysKeptMax = 1024;
/** `2026-12-25T`, by day since the epoch. */
const dates = new Map<number, string>();

const twoDigits = (value: number): string => (value < 10 ? `0${value}` : `${value}`);

/** As `Date` writes it. `Date` is slow at that and a receipt has five times, so it is asked once for each day. */
export function isoTime(time: number): string {
  const whole = Math.trunc(time);
  const day = Math.floor(whole / dayMs);
  let date = dates.get(day);
  if (date === undefined) {
    date = new Date(whole).toISOString().slice(0, -'00:00:00.000Z'.length);
    if (dates.size === daysKeptMax) dates.clear();
    dates.set(day, date);
  }
  const ms = whole - day * dayMs;
  const seconds = Math.floor(ms / 1000);
  const clock = `${twoDigits(Math.floor(seconds / 3600))}:${twoDigits(Math.floor(seconds / 60) % 60)}:${twoDigits(seconds % 60)}`;
  return `${date}${clock}.${Math.floor((ms % 1000) / 100)}${twoDigits(ms % 100)}Z`;
}
