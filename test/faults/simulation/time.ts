/** A task yields how many milliseconds pass before it goes on. */
export type Task<Result = void> = Generator<number, Result, void>;

/** What a task runs in. A frozen process loses no task, and a killed one loses them all. */
export class Process {
  frozenUntil = 0;
  life = 0;
}

const immortal = new Process();

/** Simulated time. Tasks interleave only where they yield. */
export class Time {
  now = 1_800_000_000_000;
  /** Latest first. */
  private readonly waiting: { at: number; task: Task; process: Process; life: number }[] = [];

  spawn(task: Task, process = immortal): void {
    this.put({ at: this.now, task, process, life: process.life });
  }

  /** Runs until `isDone`, which is asked as each second passes, or until the span is over. */
  run(spanMs: number, isDone = () => false): void {
    const end = this.now + spanMs;
    for (let askAt = this.now; this.waiting.length > 0 && this.waiting.at(-1).at <= end; ) {
      if (this.now >= askAt) {
        if (isDone()) return;
        askAt = this.now + 1000;
      }
      const entry = this.waiting.pop();
      this.now = entry.at;
      if (entry.life !== entry.process.life) continue;
      if (entry.process.frozenUntil > this.now) {
        this.put({ ...entry, at: entry.process.frozenUntil });
        continue;
      }
      const step = entry.task.next();
      if (!step.done) this.put({ ...entry, at: this.now + step.value });
    }
    this.now = end;
  }

  private put(entry: (typeof this.waiting)[number]): void {
    let index = this.waiting.length;
    while (index > 0 && this.waiting[index - 1].at <= entry.at) index--;
    this.waiting.splice(index, 0, entry);
  }
}
