import type { Json } from '../../contract/json.ts';

/** The cause of a failure is at the start of its text, or at the end of a trace. Between them is any program's output. */
const endLength = 1000;

// Failing tests and compilers print such words too: in `setTimeout`, `timeout.test.ts`, `a.ts:503:7` or `502 passed`.
const signs = [
  /timed[ _-]?out|(?<![\w/-])time[ -]?out\b(?![./-]\w)|timeout_?(error|exception)|deadline.exceeded/i,
  /(read|write|connect|connection|request|gateway|socket|pool)_?timeout/i,
  /socket hang up|fetch failed|network.?error|broken pipe|unexpected eof|was aborted|terminated/i,
  /connection.{0,12}(reset|closed|aborted|lost|error)|reset by peer|disconnected|other side closed/i,
  /E(CONNRESET|CONNABORTED|PIPE)|UND_ERR_/,
  /bad gateway|service (is )?unavailable|server error|overloaded/i,
  /(?<![\w:.,])50[234]\b(?![.:,]\d| (m?s|passed|failed|tests|lines|files|bytes)\b)/i,
  /(status|code|http(\/[\d.]+)?|error|returned|responded|text)\W{0,8}(with |code )?5\d\d\b(?! passed)/i,
];

/** Whether a tool's error says that the tool itself did not learn what became of its work, which may then still land. */
export function leavesOutcomeOpen(error: Json | undefined): boolean {
  const text = JSON.stringify(error ?? '').replaceAll(/\\[nrt]/g, ' ');
  const ends = text.length > 2 * endLength ? `${text.slice(0, endLength)}\n${text.slice(-endLength)}` : text;
  return signs.some((sign) => sign.test(ends));
}
