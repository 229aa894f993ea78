import { onServer } from './judge.ts';
import { graphIn, select } from './servers.ts';

function remembering(sequence) {
  const create = (name) => ['create_entities', { entities: [{ name, entityType: 'person', observations: [] }] }];
  const observe = (entityName) => ['add_observations', { observations: [{ entityName, contents: ['writes'] }] }];
  const notesOn = (root, name) => graphIn(root).find((entity) => entity.name === name)?.observations;

  sequence('create, delete, create', [], async ({ call, asked, root }) => {
    await call(...create('Ada'));
    await call('delete_entities', { entityNames: ['Ada'] });
    await asked(...create('Ada'));
    return notesOn(root, 'Ada');
  });

  sequence('note, forget, note', ['writes'], async ({ call, root }) => {
    await call(...create('Bo'));
    await call(...observe('Bo'));
    await call('delete_observations', { deletions: [{ entityName: 'Bo', observations: ['writes'] }] });
    await call(...observe('Bo'));
    return notesOn(root, 'Bo');
  });

  sequence('a note on nobody; create them; note again', ['writes'], async ({ call, root }) => {
    await call(...observe('Cy'));
    await call(...create('Cy'));
    await call(...observe('Cy'));
    return notesOn(root, 'Cy');
  });

  sequence('relate and unrelate, twice', [1, 0, 1, 0], async ({ call, asked, root }) => {
    const relations = [{ from: 'Di', to: 'Ed', relationType: 'knows' }];
    const count = () => graphIn(root).filter(({ from }) => from === 'Di').length;
    const counts = [];
    for (const name of ['Di', 'Ed']) await call(...create(name));
    for (const step of [call, asked]) {
      await step('create_relations', { relations });
      counts.push(count());
      await call('delete_relations', { relations });
      counts.push(count());
    }
    return counts;
  });
}

function querying(sequence) {
  const create = (table) => ['create_table', { query: `CREATE TABLE ${table} (n)` }];
  const write = (query) => ['write_query', { query }];

  sequence('count, insert, count', ["[{'n': 0}]", "[{'n': 1}]", [1]], async ({ call, root }) => {
    const count = () => call('read_query', { query: 'SELECT count(*) AS n FROM a' });
    await call(...create('a'));
    const before = await count();
    await call(...write('INSERT INTO a VALUES (1)'));
    return [before, await count(), select(root, 'SELECT n FROM a')];
  });

  sequence('two equal rows, and two increments', [3, 3], async ({ call, root }) => {
    await call(...create('b'));
    for (const query of ['INSERT INTO b VALUES (1)', 'UPDATE b SET n = n + 1'])
      for (const _ of [1, 2]) await call(...write(query));
    return select(root, 'SELECT n FROM b');
  });

  sequence('an insert finds no table; create it; insert', [1], async ({ call, root }) => {
    await call(...write('INSERT INTO c VALUES (1)'));
    await call(...create('c'));
    await call(...write('INSERT INTO c VALUES (1)'));
    return select(root, 'SELECT n FROM c');
  });

  sequence('look at the schema around a change', ['n', 'm'], async ({ call, root }) => {
    for (const change of [create('d'), write('ALTER TABLE d ADD m')]) {
      await call(...change);
      await call('list_tables');
      await call('describe_table', { table_name: 'd' });
    }
    return select(root, "SELECT name FROM pragma_table_info('d')");
  });

  sequence('create a table, drop it, create it', [], async ({ call, asked, root }) => {
    await call(...create('e'));
    await call(...write('DROP TABLE e'));
    await asked(...create('e'));
    return select(root, 'SELECT n FROM e');
  });
}

function toggling(sequence) {
  for (const tool of ['toggle-simulated-logging', 'toggle-subscriber-updates'])
    sequence(`${tool}, four times`, ['Started', 'Stopped', 'Started', 'Stopped'], async ({ call }) => {
      const said = [];
      for (const _ of [1, 2, 3, 4]) said.push((await call(tool)).split(' ')[0]);
      return said;
    });
}

export function storing(shared) {
  onServer('memory', shared, remembering);
  onServer('sqlite', shared, querying);
  onServer('everything', shared, toggling);
}
