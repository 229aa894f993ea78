import { expect, test } from 'vitest';
import { httpServer } from '../../connectors/harness.ts';
import { onServer } from './judge.ts';

const page = `<!doctype html><link rel="icon" href="data:,"><title>Pages</title>
<h1>1</h1><button id="next" onclick="document.querySelector('h1').textContent++">Next</button>
<input id="box" autofocus oninput="document.querySelector('h1').textContent = value">`;

function clicking(sequence, sides) {
  const next = ['browser_click', { element: 'Next', target: '#next' }];
  /** `should` is the page's heading in the end. Both browsers open one address, since the answers name it. */
  function onPage(title, should, run) {
    let site;
    sequence(title, should, async ({ call }) => {
      site ??= httpServer((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(page));
      const open = async (path = '/') => call('browser_navigate', { url: (await site).url + path });
      await open();
      await run({ call, open });
      return /heading "(.*?)"/.exec(await call('browser_snapshot'))?.[1];
    });
  }

  onPage('Next three times', '4', async ({ call }) => {
    for (const _ of [1, 2, 3]) await call(...next);
  });

  onPage('Next; open the page anew; Next', '2', async ({ call, open }) => {
    await call(...next);
    await open();
    await call(...next);
  });

  onPage('type, and Backspace twice', 'a', async ({ call }) => {
    await call('browser_type', { target: '#box', text: 'abc' });
    for (const _ of [1, 2]) await call('browser_press_key', { key: 'Backspace' });
  });

  onPage('type one, two, one', 'one', async ({ call }) => {
    for (const text of ['one', 'two', 'one']) await call('browser_type', { target: '#box', text });
  });

  onPage('read the page with one script around a click', '2', async ({ call }) => {
    const read = ['browser_evaluate', { function: '() => document.querySelector("h1").textContent' }];
    for (const step of [read, next, read]) await call(...step);
  });

  test('_intent makes its list of tools less than 15% longer', () => {
    const [bare, wrapped] = sides().map(({ tools }) => JSON.stringify(tools));
    expect(wrapped).toContain('"_intent"');
    expect(wrapped.length / bare.length).toBeLessThan(1.15);
  });
}

export const browsing = (shared) => onServer('playwright', shared, clicking);
