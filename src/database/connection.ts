import pg from 'pg';

/** A pipelining pg client whose statements, if sent together, leave in one packet. */
export class Connection extends pg.Client {
  /** Set by pg at login. */
  declare processID: number;
  /** Unknown until its first use. */
  pooled: boolean | undefined;
  private onSend: (() => void) | undefined;

  // oxlint-disable-next-line typescript/no-explicit-any -- stands for each of pg's overloads
  override query(...args: unknown[]): any {
    const socket = this.connection.stream;
    socket.cork();
    process.nextTick(() => socket.uncork());
    this.onSend?.();
    this.onSend = undefined;
    return super.query(...(args as [string]));
  }

  /** A statement under `name` is planned once. A config object would be copied slowly by pg. */
  rows<Row>(name: string | undefined, text: string, values: unknown[]): Promise<Row[]> {
    return new Promise((resolve, reject) => {
      const query = new pg.Query(text, values, (error, result) =>
        error ? reject(error) : resolve(result.rows as Row[]),
      );
      this.query(Object.assign(query, { name }));
    });
  }

  /** Resolves once the next statement has taken its place in the pipeline. */
  nextSend(): Promise<void> {
    return new Promise((resolve) => (this.onSend = resolve));
  }

  /** Fails whatever is waiting for the server. The pool will not lend this connection again. */
  cut(): void {
    void this.end();
    this.connection.stream.destroy();
  }
}
