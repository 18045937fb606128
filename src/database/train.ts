import pg from 'pg';

/** Only values that cannot fail to serialise, which would leave a message half written. */
export type Parameter = string | number | boolean | null | readonly string[];

export interface Statement {
  text: string;
  values: Parameter[];
  /** To parse and plan it once per connection. With `''` that is done each time. */
  name: string;
}

type Done = (error: Error | undefined, results: unknown) => void;

const { prepareValue } = (pg as unknown as { utils: { prepareValue: (value: unknown) => string } })
  .utils;

/**
 * Statements that end in one Sync message, so that PostgreSQL answers all of them in one packet. pg
 * sends a Sync after each. The first that fails skips the rest, a COMMIT too.
 */
class Train extends pg.Query {
  constructor(statements: Statement[], parsed: ReadonlySet<string>, done: Done) {
    super('', done);
    this.submit = (connection: pg.Connection): void => {
      for (const { text, values, name } of statements) {
        if (!parsed.has(name)) {
          // It may be left from a train that failed. Closing what does not exist is no error.
          if (name) connection.close({ type: 'S', name }, true);
          connection.parse({ name, text, types: [] }, true);
        }
        connection.bind({ statement: name, values: values.map(prepareValue) }, true);
        connection.describe({ type: 'P' }, true);
        connection.execute({}, true);
      }
      connection.sync();
    };
  }
}

/** Gives a result for each statement, or the first error. `parsed` holds the connection's names. */
export function sendTrain(
  client: pg.Client,
  statements: Statement[],
  parsed: Set<string>,
): Promise<pg.QueryResult[]> {
  return new Promise((resolve, reject) => {
    const train = new Train(statements, parsed, (error, results) => {
      if (error) {
        // Nothing tells how far it got.
        parsed.clear();
        return reject(error);
      }
      for (const { name } of statements) if (name) parsed.add(name);
      resolve([results].flat() as pg.QueryResult[]);
    });
    client.query(train);
  });
}
