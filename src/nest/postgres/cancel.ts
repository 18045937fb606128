import type { Socket } from 'node:net';
import pg from 'pg';
import { endsBy, type Deadline } from '../deadline.js';

/** What pg has and its types leave out. */
interface Canceller extends pg.Connection {
  connect(portOrPath: number | string, host?: string): void;
  cancel(processID: unknown, secretKey: unknown): void;
}

/** Asks the server, over a connection of its own, to cancel what `client` is running. */
export async function cancel(client: pg.Client, deadline: Deadline): Promise<void> {
  const { processID, secretKey } = client as { processID?: number; secretKey?: number };
  // By address, since the host's name may lead to another server by now.
  const { remotePort, remoteAddress } = client.connection.stream as Socket;
  const connection = new pg.Connection() as Canceller;
  connection.on('error', () => undefined);
  connection.on('connect', () => connection.cancel(processID, secretKey));
  const closed = new Promise((resolve) => connection.on('end', resolve));
  connection.connect(remotePort ?? `${client.host}/.s.PGSQL.${client.port}`, remoteAddress);
  await endsBy(deadline, closed);
  connection.stream.destroy();
}
