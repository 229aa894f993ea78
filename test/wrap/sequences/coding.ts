import { rmSync } from 'node:fs';
import { onServer } from './judge.ts';
import { git } from './servers.ts';

function editing(sequence) {
  const edit = (path, oldText, newText) => ['edit_file', { path, edits: [{ oldText, newText }] }];
  const move = (source, destination) => ['move_file', { source, destination }];

  sequence('edit A to B, B to A, A to B', { f: 'B' }, async ({ call, at, write, files }) => {
    write({ f: 'A' });
    for (const [from, to] of ['AB', 'BA', 'AB']) await call(...edit(at('f'), from, to));
    return files();
  });

  sequence('a move fails; create the folder; move again', { 'to/f': 'A' }, async ({ call, at, write, files }) => {
    write({ f: 'A' });
    await call(...move(at('f'), at('to/f')));
    await call('create_directory', { path: at('to') });
    await call(...move(at('f'), at('to/f')));
    return files();
  });

  sequence('write A, B, A', { f: 'A' }, async ({ call, at, files }) => {
    for (const content of 'ABA') await call('write_file', { path: at('f'), content });
    return files();
  });

  sequence('write; the user overwrites it; write again', { f: 'A' }, async ({ call, at, write, files }) => {
    await call('write_file', { path: at('f'), content: 'A' });
    write({ f: 'theirs' });
    await call('write_file', { path: at('f'), content: 'A' });
    return files();
  });

  sequence('edit; the user reverts it; edit again', { f: 'B' }, async ({ call, at, write, files }) => {
    for (const _ of [1, 2]) {
      write({ f: 'A' });
      await call(...edit(at('f'), 'A', 'B'));
    }
    return files();
  });

  sequence('one edit adds a line, three times', { f: 'x\nx\nx\nend' }, async ({ call, at, write, files }) => {
    write({ f: 'end' });
    for (const _ of [1, 2, 3]) await call(...edit(at('f'), 'end', 'x\nend'));
    return files();
  });

  sequence('an edit finds no match; write the file; edit again', { f: 'B' }, async ({ call, at, write, files }) => {
    write({ f: '' });
    await call(...edit(at('f'), 'A', 'B'));
    await call('write_file', { path: at('f'), content: 'A' });
    await call(...edit(at('f'), 'A', 'B'));
    return files();
  });

  sequence('move there, back and there', { b: 'A' }, async ({ call, at, write, files }) => {
    write({ a: 'A' });
    for (const [from, to] of ['ab', 'ba', 'ab']) await call(...move(at(from), at(to)));
    return files();
  });

  sequence('create a folder; a clean removes it; create it again', { 'out/f': 'A' }, async ({ call, at, files }) => {
    await call('create_directory', { path: at('out') });
    rmSync(at('out'), { recursive: true });
    await call('create_directory', { path: at('out') });
    await call('write_file', { path: at('out/f'), content: 'A' });
    return files();
  });
}

function committing(sequence) {
  /** In a repository with one commit, on main and feat. */
  const inRepository = (title, should, run) =>
    sequence(title, should, async ({ call, asked, folder, write }) => {
      git(folder, 'init', '-b', 'main');
      git(folder, 'commit', '--allow-empty', '-m', 'first');
      git(folder, 'branch', 'feat');
      const [does, isAsked] = [call, asked].map(
        (step) => (verb, args) => step(`git_${verb}`, { repo_path: folder, ...args }),
      );
      const stage = (f) => write({ f }) && does('add', { files: ['f'] });
      await run({ does, isAsked, stage, folder });
      return git(folder, 'log', '--all', '--topo-order', '--format=%s%d').split('\n');
    });

  inRepository(
    'check out feat, main, feat; commit',
    ['work (HEAD -> feat)', 'first (main)'],
    async ({ does, stage }) => {
      for (const branch_name of ['feat', 'main', 'feat']) await does('checkout', { branch_name });
      await stage('A');
      await does('commit', { message: 'work' });
    },
  );

  inRepository(
    'two commits with one message',
    ['wip (HEAD -> main)', 'wip', 'first (feat)'],
    async ({ does, stage }) => {
      for (const content of 'AB') {
        await stage(content);
        await does('commit', { message: 'wip' });
      }
    },
  );

  inRepository('a commit of nothing; add; commit', ['work (HEAD -> main)', 'first (feat)'], async ({ does, stage }) => {
    await does('commit', { message: 'work' });
    await stage('A');
    await does('commit', { message: 'work' });
  });

  inRepository('add, reset, add; commit', ['work (HEAD -> main)', 'first (feat)'], async ({ does, stage }) => {
    await stage('A');
    await does('reset');
    await stage('A');
    await does('commit', { message: 'work' });
  });

  inRepository(
    'a checkout fails; create the branch; check out',
    ['first (HEAD -> fix, main, feat)'],
    async ({ does }) => {
      await does('checkout', { branch_name: 'fix' });
      await does('create_branch', { branch_name: 'fix' });
      await does('checkout', { branch_name: 'fix' });
    },
  );

  inRepository(
    'create a branch; the user deletes it; create it again',
    ['first (HEAD -> main, fix, feat)'],
    async ({ does, isAsked, folder }) => {
      await does('create_branch', { branch_name: 'fix' });
      git(folder, 'branch', '-D', 'fix');
      await isAsked('create_branch', { branch_name: 'fix' });
    },
  );
}

function running(sequence) {
  const suite = { 'test.sh': '. ./code.sh; [ "$sum" = 4 ] && echo PASS || { echo FAIL; exit 1; }' };
  const [pass, fail] = ['PASS\nExit 0.', 'FAIL\nExit 1.'];
  /** The tests are run after each change of the code. */
  const testedWith =
    (sums) =>
    async ({ call, write, folder, files }) => {
      const said = [];
      for (const sum of sums) {
        write({ ...suite, 'code.sh': `sum=${sum}` });
        said.push(await call('run_tests', { cwd: folder }));
      }
      return { said, runs: files().runs.match(/run/g).length };
    };

  sequence('tests pass; break the code; run them again', { said: [pass, fail], runs: 2 }, testedWith([4, 5]));
  sequence('tests fail twice; mend the code', { said: [fail, fail, pass], runs: 3 }, testedWith([5, 6, 4]));
  sequence('tests are run three times to find a flake', { said: [pass, pass, pass], runs: 3 }, testedWith([4, 4, 4]));

  sequence('build, clean, build', { out: 'built\n' }, async ({ call, folder, files }) => {
    for (const command of ['echo built > out', 'rm out', 'echo built > out'])
      await call('run_command', { cwd: folder, command });
    return files();
  });

  sequence(
    'poll a job until it is done',
    ['busyExit 0.', 'busyExit 0.', 'doneExit 0.'],
    async ({ call, write, folder }) => {
      const said = [];
      for (const job of ['busy', 'busy', 'done']) {
        write({ job });
        said.push(await call('run_command', { cwd: folder, command: 'cat job' }));
      }
      return said;
    },
  );

  sequence('a command times out by itself, and is tried again', 'okExit 0.', async ({ call, asked, write, folder }) => {
    const args = { cwd: folder, command: 'cat up 2>/dev/null || { echo Connection timed out; exit 28; }' };
    await call('run_command', args);
    write({ up: 'ok' });
    return asked('run_command', args);
  });
}

export function coding(shared) {
  onServer('filesystem', shared, editing);
  onServer('git', shared, committing);
  onServer('shell', shared, running);
}
