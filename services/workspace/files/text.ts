type Fault = { line: number; column: number; message: string };

function encodingOf(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  return 'utf-8';
}

function faultAt(text: string, character: string, message: string): Fault {
  const lines = text.slice(0, Math.max(0, text.indexOf(character))).split('\n');
  return { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1, message };
}

/** Drops the byte order mark and unifies line ends, so a file means and hashes the same wherever it was saved. */
export function decodeText(bytes: Uint8Array): string | Fault {
  const encoding = encodingOf(bytes);
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    return faultAt(new TextDecoder(encoding).decode(bytes), '\ufffd', 'This is not UTF-8. Save the file as UTF-8.');
  }
  if (!text.includes('\0')) return text;
  return faultAt(text, '\0', 'The file holds a NUL byte: it is damaged, or not UTF-8. Save it as UTF-8.');
}
