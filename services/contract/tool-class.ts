import type { Json } from './json.ts';
import { isJsonObject, objectAt } from './objects.ts';
import { isProviderKeyName } from './provider-keys.ts';

// What a tool's name says about a repeat of its call. A wrong "outward" costs a question, and a wrong "ordinary" can
// cost a second payment, so whatever is not known is outward.

const setOf = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

const reads = setOf('get list read search find query fetch retrieve describe lookup count inspect');
/** These may name what is acted on, as in `list_create`. */
const readsOrNouns = setOf('list search query count');

const sendingVerbs = setOf('send resend publish notify pay buy sell create submit subscribe');
const sendingWords = setOf(`
  post reply comment invite forward share charge payment refund transfer purchase order book reserve schedule
  checkout payout withdraw withdrawal deposit donate trade swap position bid mint tweet retweet repost broadcast announce dial
  deploy trigger dispatch`);

/** To do one of these again leaves no second thing behind. */
const changes = setOf(`
  edit update set move delete remove rename replace patch modify alter drop clear purge reset toggle close stop kill
  terminate cancel archive trash untrash restore mark label unlabel enable disable resolve
  pause revoke invalidate`);
const works = setOf(`
  write add insert append upsert copy run exec execute eval evaluate start restart install uninstall build compile
  test lint format migrate migration commit stash rebase switch sync refresh reload click press type navigate hover
  scroll drag select fill resize wait screenshot snapshot interact emulate merge download export activate
  dialog git browser shell bash terminal mkdir grep glob diff`);
/** What other people see or pay for. To add, write or run one makes another. */
const records = setOf(`
  message email mail sms notification invitation campaign issue ticket review worklog event meeting attendee booking
  reservation appointment invoice bill subscription transaction fund credit release deployment workflow pipeline`);

/** In these, a word that sends means something else. */
const idioms = /\b(?:git checkout|checkout branch|(?:navigate|go) forward|send keys?)\b/g;

const lists = [reads, sendingVerbs, sendingWords, changes, works, records];

/** The word as a list has it, which is in the singular. */
function listed(word: string): string[] {
  const forms = [word, word.replace(/s$/, ''), word.replace(/es$/, ''), word.replace(/ies$/, 'y')];
  return forms.filter((form) => lists.some((list) => list.has(form))).slice(0, 1);
}

/** `search_and_book` has two. */
function clausesOf(name: string): string[][] {
  const words = name.match(/\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+/gu) ?? [];
  const text = words.join(' ').toLowerCase().replace(idioms, 'switch');
  return text.split(/\b(?:and|or|then)\b/).map((clause) => clause.split(' ').flatMap(listed));
}

function isOrdinary(words: readonly string[]): boolean {
  const has = (list: ReadonlySet<string>) => words.some((word) => list.has(word));
  const verb = words.find((word) => !records.has(word)) ?? '';
  if (reads.has(verb) && !(readsOrNouns.has(verb) && has(sendingVerbs))) return true;
  if (has(sendingVerbs) || has(sendingWords)) return false;
  return has(records) ? has(changes) && !has(works) : true;
}

/** At any depth, and also where only a `$ref` leads. */
function declaresProviderKey(schema: Json | undefined): boolean {
  if (Array.isArray(schema)) return schema.some(declaresProviderKey);
  if (!isJsonObject(schema)) return false;
  const names = Object.keys(objectAt(schema, 'properties'));
  return names.some(isProviderKeyName) || Object.values(schema).some(declaresProviderKey);
}

/** The class of a write that has no business key. */
export function classOfTool(name: string, inputSchema?: Json): 'ordinary' | 'outward' {
  if (declaresProviderKey(inputSchema)) return 'outward';
  const known = clausesOf(name).filter((words) => words.length > 0);
  return known.length > 0 && known.every(isOrdinary) ? 'ordinary' : 'outward';
}
