import { causeOf, type Log } from '../contract/log.ts';

export interface Loop {
  /** Runs the next pass now, or as soon as the one under way has ended. */
  nudge(): void;
  /** Resolves once no pass is running. */
  stop(): Promise<void>;
}

/**
 * A thin timer around one bounded pass. A pass that returns true has more to do, and runs again at once.
 * A failing one is logged once, however long it keeps failing.
 */
export function every(ms: number, name: string, log: Log, pass: () => Promise<unknown>): Loop {
  let stopped = false;
  let failing = false;
  let nudged = false;
  let running: Promise<void> | null = null;
  let timer = setTimeout(start, 0).unref();

  function start(): void {
    nudged = false;
    running = run().then((more) => {
      running = null;
      if (!stopped) timer = setTimeout(start, more || nudged ? 0 : ms).unref();
    });
  }

  async function run(): Promise<boolean> {
    try {
      const more = await pass();
      if (failing) log.info({ loop: name }, 'A background task works again');
      failing = false;
      return more === true;
    } catch (error) {
      if (!failing && !stopped)
        log.warn({ loop: name, cause: causeOf(error) }, 'A background task failed, and goes on');
      failing = true;
      return false;
    }
  }

  return {
    nudge() {
      nudged = true;
      if (running || stopped) return;
      clearTimeout(timer);
      start();
    },
    async stop() {
      stopped = true;
      clearTimeout(timer);
      await running;
    },
  };
}
