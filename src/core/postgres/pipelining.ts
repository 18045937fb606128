import pg from 'pg';

const statementNames = new Map<string, string>();

/** A pg client whose statements, if sent together, leave in one packet. */
export class PipeliningClient extends pg.Client {
  // oxlint-disable-next-line typescript/no-explicit-any -- stands for each of pg's overloads
  override query(...args: unknown[]): any {
    const socket = this.connection.stream;
    socket.cork();
    process.nextTick(() => socket.uncork());
    return super.query(...(args as [string]));
  }

  /** Parses and plans `text` once per connection. A config object would be copied slowly by pg. */
  queryPrepared(text: string, values: unknown[]): Promise<pg.QueryResult> {
    if (!statementNames.has(text)) statementNames.set(text, `order_once_${statementNames.size}`);
    return new Promise((resolve, reject) => {
      const query = new pg.Query(text, values, (error, result) =>
        error ? reject(error) : resolve(result),
      );
      this.query(Object.assign(query, { name: statementNames.get(text) }));
    });
  }
}

/** For the `extra` of a DataSource: turns on pipelining and prepared statements. */
export const pipelining: object = { Client: PipeliningClient, pipeline: true };
