import pg from 'pg';
import { sendTrain, type Parameter, type Statement } from './train.js';

const statementNames = new Map<string, string>();

interface Boarding {
  statements: Statement[];
  results: Promise<pg.QueryResult[]>;
  leave: () => void;
}

/** A pg client whose statements, if sent together, leave in one packet. */
export class PipeliningClient extends pg.Client {
  private readonly parsed = new Set<string>();
  private boarding: Boarding | undefined;

  // oxlint-disable-next-line typescript/no-explicit-any -- stands for each of pg's overloads
  override query(...args: unknown[]): any {
    const socket = this.connection.stream;
    socket.cork();
    process.nextTick(() => socket.uncork());
    this.boarding?.leave();
    return super.query(...(args as [string]));
  }

  /**
   * Sends one statement with the others of this tick. They fail together, and outside a transaction
   * they commit together. With `prepare` it is parsed and planned once per connection.
   */
  async board(text: string, values: Parameter[], prepare: boolean): Promise<pg.QueryResult> {
    const { statements, results } = (this.boarding ??= this.openTrain());
    const place = statements.push({ text, values, name: prepare ? nameOf(text) : '' }) - 1;
    return (await results)[place] as pg.QueryResult;
  }

  private openTrain(): Boarding {
    const statements: Statement[] = [];
    let leave!: () => void;
    const results = new Promise<pg.QueryResult[]>((resolve) => {
      leave = (): void => {
        if (this.boarding?.statements !== statements) return;
        this.boarding = undefined;
        resolve(sendTrain(this, statements, this.parsed));
      };
    });
    process.nextTick(leave);
    return { statements, results, leave };
  }
}

function nameOf(text: string): string {
  if (!statementNames.has(text)) statementNames.set(text, `order_once_${statementNames.size}`);
  return statementNames.get(text) as string;
}

/** For the `extra` of a DataSource: turns on pipelining and prepared statements. */
export const pipelining: object = { Client: PipeliningClient, pipeline: true };
