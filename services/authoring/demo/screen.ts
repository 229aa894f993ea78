import { styleText } from 'node:util';
import type { Effects } from './stage.ts';

const width = 100;
const labelWidth = 26;
const columnWidth = 18;

const hasColour = process.stdout.isTTY && process.stdout.hasColors();
const styled = (style: Parameters<typeof styleText>[0], text: string) => (hasColour ? styleText(style, text) : text);
const say = (text = '') => process.stdout.write(`${text}\n`);

export const dollars = (cents: number): string =>
  (cents / 100).toLocaleString('en-US', { style: 'currency', currency: 'USD' });

export function title(name: string, about: string): void {
  say(`\n${styled('bold', name)} ${styled('dim', '─'.repeat(width - name.length - 1))}\n${about}`);
}

export function scene(name: string): void {
  say(`\n  ${styled(['bold', 'cyan'], name)}`);
}

/** One thing that happens, and what the agent hears of it. */
export function beat(who: string, what: string, answer?: string): void {
  say(`    ${styled('dim', who.padEnd(9))}${answer ? `${what.padEnd(52)} ${styled('dim', '→')} ${answer}` : what}`);
}

export function mishap(who: string, what: string): void {
  beat(who, styled('yellow', what));
}

/** intentd's own words to the agent, a sentence a line. */
export function quote(message: string): void {
  for (const sentence of message.split(/(?<=\.) /)) say(`${' '.repeat(13)}${styled('italic', `│ ${sentence}`)}`);
}

export function scoreboard(straight: Effects, through: Effects): void {
  const rows: [string, (effects: Effects) => string][] = [
    ['Charges', ({ charges }) => String(charges)],
    ['Taken from the card', ({ cents }) => dollars(cents)],
  ];
  if (straight.mails + through.mails > 0) rows.push(['Mails', ({ mails }) => String(mails)]);
  table(rows.map(([label, show]) => [label, show(straight), show(through)]));
}

export function table(rows: [label: string, straight: string, through: string][]): void {
  const rule = (ends: string) => {
    const cells = [labelWidth, columnWidth, columnWidth].map((cell) => '─'.repeat(cell + 2));
    say(`  ${ends[0]}${cells.join(ends[1])}${ends[2]}`);
  };
  const line = (label: string, left: string, right: string, differ = false) => {
    const [a, b] = [left.padStart(columnWidth), right.padStart(columnWidth)];
    const cells = differ ? [styled(['bold', 'red'], a), styled(['bold', 'green'], b)] : [a, b];
    say(`  │ ${[label.padEnd(labelWidth), ...cells].join(' │ ')} │`);
  };
  say();
  rule('┌┬┐');
  line('Counted by the provider', 'without intentd', 'with intentd');
  rule('├┼┤');
  for (const [label, straight, through] of rows) line(label, straight, through, straight !== through);
  rule('└┴┘');
}

export function remark(text: string): void {
  say(`\n${text}`);
}
