interface Waiter {
  start: () => void;
  spare: number;
}

/**
 * Shares out connections. A holder, such as a tenant, takes another only while it holds no more
 * than are free. So one that is alone gets most, and one that stalls leaves some for the next.
 */
export class Shares {
  private readonly held = new Map<string, number>();
  /** In the order in which the holders are next asked. */
  private readonly waiting = new Map<string, Waiter[]>();

  constructor(private free: number) {}

  /** Whether work is waiting because none is free. */
  get exhausted(): boolean {
    return this.free <= 0 && this.waiting.size > 0;
  }

  /** `spare` is how many beyond the shared ones this task may count as free. */
  async run<T>(holder: string, spare: number, task: () => Promise<T>): Promise<T> {
    if (!this.waiting.has(holder) && this.mayTake(holder, spare)) this.count(holder, 1);
    else await new Promise<void>((start) => this.enqueue(holder, { start, spare }));
    try {
      return await task();
    } finally {
      this.count(holder, -1);
      this.startWaiters();
    }
  }

  private mayTake(holder: string, spare: number): boolean {
    return this.free + spare >= Math.max(1, this.held.get(holder) ?? 0);
  }

  private count(holder: string, change: number): void {
    const held = (this.held.get(holder) ?? 0) + change;
    if (held > 0) this.held.set(holder, held);
    else this.held.delete(holder);
    this.free -= change;
  }

  private enqueue(holder: string, waiter: Waiter): void {
    const waiters = this.waiting.get(holder) ?? [];
    waiters.push(waiter);
    this.waiting.set(holder, waiters);
  }

  private startWaiters(): void {
    for (const [holder, waiters] of this.waiting) {
      if (!this.mayTake(holder, (waiters[0] as Waiter).spare)) continue;
      this.count(holder, 1);
      waiters.shift()?.start();
      this.waiting.delete(holder);
      if (waiters.length > 0) this.waiting.set(holder, waiters);
    }
  }
}
