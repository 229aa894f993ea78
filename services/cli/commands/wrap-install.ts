import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { Fault } from '../../contract/fault.ts';
import { causeOf } from '../../contract/log.ts';
import { plain } from '../../contract/plain.ts';
import { type EditEntry, planFor } from '../../wrap/install/config.ts';
import { desktopFile, launcherWith, readConfig, usualFiles, writeConfig } from '../../wrap/install/files.ts';
import { signInCheck } from '../../wrap/install/sign-in-check.ts';
import { unwrapEntry } from '../../wrap/install/unwrap-entry.ts';
import { wrapEntry } from '../../wrap/install/wrap-entry.ts';
import { print, warn } from '../output.ts';

interface Setup {
  files: string[];
  yes: boolean;
}

async function confirm(): Promise<void> {
  if (!process.stdin.isTTY) throw new Fault('Nothing was changed. Add --yes to make these changes.');
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question('Make these changes? [y/N] ').catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Fault('Nothing was changed.');
}

/** A file that fails does not keep the others from being done. */
async function eachFile(files: Iterable<string>, work: (file: string) => Promise<void>): Promise<void> {
  for (const file of files) {
    await work(file).catch((error) => {
      warn(`${file} was not changed. ${causeOf(error)}`);
      process.exitCode = 1;
    });
  }
}

/** Shows the changes, and makes them once they are agreed to. True if a file was written. */
async function editFiles({ files: named, yes }: Setup, editFor: (file: string) => EditEntry): Promise<boolean> {
  const files = named.length > 0 ? named.map((file) => resolve(file)) : usualFiles();
  const missing = files.find((file) => !existsSync(file));
  if (missing) throw new Fault(`There is no file ${missing}.`, 2);
  if (files.length === 0) throw new Fault('No configuration of an MCP client was found. Name its file.');

  const shown = new Map<string, string>();
  await eachFile(files, async (file) => {
    const was = readConfig(file);
    const { text, lines } = await planFor(was, editFor(file));
    print([file, ...(text === was ? [...lines, 'Nothing to change.'] : lines)].map(plain).join('\n  '));
    if (text !== was) shown.set(file, lines.join());
  });
  if (shown.size > 0 && !yes) await confirm();

  let isWritten = false;
  await eachFile(shown.keys(), async (file) => {
    // A running client keeps other things in the same file, and may have written them since.
    const was = readConfig(file);
    const { text, lines } = await planFor(was, editFor(file));
    if (lines.join() !== shown.get(file)) throw new Fault('Its servers have been edited meanwhile. Run this again.');
    print(`Changed ${file}. Its backup is ${writeConfig(file, was, text)}.`);
    isWritten = true;
  });
  return isWritten;
}

export async function install(setup: Setup, wrapOptions: string[]): Promise<void> {
  const launcher = launcherWith(wrapOptions);
  const checkSignIn = signInCheck();
  const edit: EditEntry = (entry, text) => {
    wrapEntry(entry, text, launcher);
    return checkSignIn(entry);
  };
  if (await editFiles(setup, () => edit))
    print(
      "Restart your clients. The entries now name this machine's paths, so do not commit them to a shared project.",
    );
}

export async function uninstall(setup: Setup): Promise<void> {
  if (await editFiles(setup, (file) => (entry, text) => unwrapEntry(entry, text, basename(file) !== desktopFile)))
    print('Restart your clients.');
}
