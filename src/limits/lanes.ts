interface Lane {
  running: number;
  waiting: (() => void)[];
}

/** Runs at most `width` tasks at a time under each name, in order of arrival. */
export class Lanes {
  private readonly lanes = new Map<string, Lane>();

  constructor(private readonly width: number) {}

  hasQueue(name: string): boolean {
    return (this.lanes.get(name)?.waiting.length ?? 0) > 0;
  }

  async run<T>(name: string, task: () => Promise<T>): Promise<T> {
    const lane = this.lanes.get(name) ?? { running: 0, waiting: [] };
    this.lanes.set(name, lane);
    if (lane.running < this.width) lane.running++;
    else await new Promise<void>((start) => lane.waiting.push(start));

    try {
      return await task();
    } finally {
      const startNext = lane.waiting.shift();
      if (startNext) startNext();
      else if (--lane.running === 0) this.lanes.delete(name);
    }
  }
}
