import type pg from 'pg';
import { after, endsBy, msUntil, within, type Deadline } from '../deadline.js';
import { unavailable } from '../errors.js';
import { cancel } from './cancel.js';
import { outage } from './failures.js';
import { PipeliningClient } from '../../database/session.js';
import { sessionSettings, type Server, type SessionOptions } from './settings.js';
import { isInterruptedWait } from './standby.js';
import type { Parameter } from '../../database/train.js';

/** What is found out about a connection at its first use. */
interface Traits {
  since: number;
  /** Behind a pooler, a prepared statement would be left behind on some server session. */
  direct: boolean;
  /** Such a one is not kept, since the next connection may lead to the primary. */
  readOnly: boolean;
  /** SQL for the start of each transaction, unless the settings hold for the whole session. */
  localSettings: string[];
}

const traitsOf = new WeakMap<pg.Client, Traits>();

const CANCEL_MS = 1000;

/** A connection on loan from the pool. It alone knows whether that is a pipelining one. */
export class Session {
  readonly pipelines: boolean;
  /** Whether the connection has been lost. */
  lost: boolean = false;
  private returned = false;
  private unconfirmed = false;
  private traits: Traits | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private readonly onError = (): void => void (this.lost = true);
  private readonly onNotice = (notice: object): void =>
    void (this.unconfirmed ||= isInterruptedWait(notice));

  private constructor(
    private readonly client: pg.PoolClient & pg.Client,
    private readonly options: SessionOptions,
  ) {
    this.pipelines = client instanceof PipeliningClient;
    this.traits = traitsOf.get(client);
    client.on('error', this.onError).on('notice', this.onNotice);
  }

  /** A connection that was set up before `notBefore` is closed, and another taken. */
  static async borrow(
    pool: pg.Pool,
    options: SessionOptions,
    notBefore: number,
    deadline: Deadline,
  ): Promise<Session> {
    for (;;) {
      const loan = pool.connect() as Promise<pg.PoolClient & pg.Client>;
      const client = await within(deadline, loan).catch((error: unknown) => {
        loan.then((late) => late.release()).catch(() => undefined);
        throw outage(error);
      });
      if ((traitsOf.get(client)?.since ?? Infinity) > notBefore)
        return new Session(client, options);
      client.release(true);
    }
  }

  /** Readies a new connection. Gives the SQL that each of its transactions must begin with. */
  async setUp(): Promise<string[]> {
    if (this.traits) return this.traits.localSettings;
    const { rows } = await this.send(
      `SELECT pg_backend_pid() AS pid, current_setting('synchronous_commit') AS "synchronousCommit",
              version() ~* 'visual c|msvc|mingw|windows' AS "onWindows",
              current_setting('transaction_read_only') = 'on' AS "readOnly"`,
    );
    const { pid, readOnly, ...server } = rows[0] as Server & { pid: number; readOnly: boolean };
    // A pooler makes up the process id that it announces at login. PostgreSQL gives its real one.
    const direct = pid === (this.client as { processID?: number }).processID;
    const scope = direct && this.options.dedicated ? 'SESSION' : 'LOCAL';
    const settings = sessionSettings(this.options, scope, server);
    if (scope === 'SESSION') await this.send(settings.join(';'));
    const localSettings = scope === 'LOCAL' ? settings : [];
    const traits: Traits = { since: performance.now(), direct, readOnly, localSettings };
    traitsOf.set(this.client, (this.traits = traits));
    return traits.localSettings;
  }

  /** Statements run in the order of these calls. Only a pipeline lets them travel together. */
  send(text: string, values?: unknown[]): Promise<pg.QueryResult> {
    return this.inOrder(() => this.client.query(text, values));
  }

  /** The same for a single statement of our own, which may fail with those that it travels with. */
  sendOwn(text: string, values: Parameter[], prepare: boolean): Promise<pg.QueryResult> {
    const { client } = this;
    if (!(client instanceof PipeliningClient)) return this.send(text, values);
    return this.inOrder(() => client.board(text, values, prepare && this.traits?.direct === true));
  }

  private inOrder(query: () => Promise<pg.QueryResult>): Promise<pg.QueryResult> {
    const next = async (): Promise<pg.QueryResult> => {
      if (this.returned) throw hasEnded();
      const result = await query();
      if (this.unconfirmed) throw unavailable('The standby has not confirmed the commit.');
      return result;
    };
    return (this.last = this.pipelines ? next() : this.last.then(next, next));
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
    this.client.off('error', this.onError).off('notice', this.onNotice);
    this.client.release(this.traits?.readOnly);
  }

  /**
   * Closes the connection, whatever it is doing. A commit that waits for the standby ignores both its
   * timeout and a closed socket, so it is cancelled first. Otherwise each would leave a session.
   */
  async abandon(): Promise<void> {
    this.returned = true;
    const deadline = after(CANCEL_MS);
    for (let ms = 0; !(await endsBy(after(ms), this.last)) && msUntil(deadline) > 0; ms = 100) {
      await cancel(this.client, deadline);
    }
    this.client.release(true);
    this.client.connection.stream.destroy();
  }
}

export function hasEnded(): Error {
  return new Error('A statement was sent after its transaction had ended; await it in the handler');
}
