const MAX_BYTES = 64 * 2 ** 20;

/** Caps how many bytes each tenant may hold in this process. */
export class Allowance {
  private readonly held = new Map<string, { count: number; bytes: number }>();

  /** Returns the way to give it back, or `undefined` if the tenant has no room left. */
  take(tenantId: string, bytes: number): (() => void) | undefined {
    const held = this.held.get(tenantId) ?? { count: 0, bytes: 0 };
    if (held.bytes + bytes > MAX_BYTES) return undefined;
    held.count++;
    held.bytes += bytes;
    this.held.set(tenantId, held);
    return () => {
      held.bytes -= bytes;
      if (--held.count === 0) this.held.delete(tenantId);
    };
  }
}
