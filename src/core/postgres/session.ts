import type pg from 'pg';
import type { DataSource } from 'typeorm';
import { within, type Deadline } from '../deadline.js';
import { outage } from './failures.js';
import { PipeliningClient } from './pipelining.js';
import { sessionSettings, type SessionOptions } from './session-settings.js';

/** What is found out about a connection at its first use. */
interface Traits {
  /** Behind a pooler, a prepared statement would be left behind on some server session. */
  direct: boolean;
  /** SQL for the start of each transaction, unless the settings hold for the whole session. */
  localSettings?: string;
}

const traitsOf = new WeakMap<pg.Client, Traits>();

/** A connection on loan from the pool. It alone knows whether that is a pipelining one. */
export class Session {
  readonly pipelines: boolean;
  /** Whether the connection has been lost. */
  lost: boolean = false;
  private returned = false;
  private traits: Traits | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private readonly onError = (): void => void (this.lost = true);

  private constructor(
    private readonly client: pg.Client,
    private readonly giveBack: (destroy?: boolean) => void,
    private readonly options: SessionOptions,
  ) {
    this.pipelines = client instanceof PipeliningClient;
    this.traits = traitsOf.get(client);
    client.on('error', this.onError);
  }

  static async borrow(
    { driver }: DataSource,
    options: SessionOptions,
    deadline: Deadline,
  ): Promise<Session> {
    const loan = driver.obtainMasterConnection() as Promise<[pg.Client, () => void]>;
    try {
      return new Session(...(await within(deadline, loan)), options);
    } catch (error) {
      loan.then(([, giveBack]) => giveBack()).catch(() => undefined);
      throw outage(error);
    }
  }

  /** Readies a new connection. Gives the SQL that each of its transactions must begin with. */
  async setUp(): Promise<string | undefined> {
    if (this.traits) return this.traits.localSettings;
    const { rows } = await this.send(
      `SELECT pg_backend_pid() AS pid, current_setting('synchronous_commit') AS level`,
    );
    const { pid, level } = rows[0] as { pid: number; level: string };
    // A pooler makes up the process id that it announces at login. PostgreSQL gives its real one.
    const traits: Traits = { direct: pid === (this.client as { processID?: number }).processID };
    if (traits.direct && this.options.dedicated) {
      await this.send(sessionSettings(this.options, 'SESSION', level));
    } else {
      traits.localSettings = sessionSettings(this.options, 'LOCAL', level);
    }
    traitsOf.set(this.client, (this.traits = traits));
    return traits.localSettings;
  }

  /** Statements run in the order of these calls. Only a pipeline lets them travel together. */
  send(text: string, values?: unknown[], prepare: boolean = false): Promise<pg.QueryResult> {
    const next = (): Promise<pg.QueryResult> => {
      const { client } = this;
      if (this.returned) return Promise.reject(hasEnded());
      return prepare && this.traits?.direct && client instanceof PipeliningClient
        ? client.queryPrepared(text, values ?? [])
        : client.query(text, values);
    };
    return this.pipelines ? next() : (this.last = this.last.then(next, next));
  }

  /** For streams and cursors, which talk to the server by themselves. */
  submit(submittable: pg.Submittable): pg.Submittable {
    if (this.returned) throw hasEnded();
    return this.client.query(submittable);
  }

  /** Whether a plan that was made while a table was empty still uses its index. */
  get keepsToIndexes(): boolean {
    return this.options.dedicated !== undefined;
  }

  release(): void {
    this.returned = true;
    this.client.off('error', this.onError);
    this.giveBack();
  }

  /** Fails whatever is waiting for the server. The pool will not lend this connection again. */
  cut(): void {
    this.returned = true;
    this.giveBack(true);
    this.client.connection.stream.destroy();
  }
}

export function hasEnded(): Error {
  return new Error('A statement was sent after its transaction had ended; await it in the handler');
}
