// PostgreSQL shows a commit once its wait for a synchronous standby has been interrupted, by a
// cancel, a terminated session or a restart. A failover can still take that commit away. So whatever
// is read to be reported as done is followed by a commit that waits, and with it for all before.
import type { Transaction } from '../../database/transaction.js';

// A server in recovery may hold what its successor lacks. Nothing that it has is reported.
const IN_DOUBT = `WHERE current_setting('synchronous_standby_names') <> '' OR pg_is_in_recovery()`;

// A commit waits only if its transaction has written to the log. In recovery, this fails with 55000.
const WAIT = `
  SELECT pg_current_wal_lsn(), pg_logical_emit_message(true, 'order-once', ''::text) ${IN_DOUBT}`;

/** Makes the commit of a transaction that writes nothing wait for the standby, if there is one. */
export function confirmAtCommit(transaction: Transaction): void {
  transaction.write(WAIT, []);
}

/**
 * What `read` finds, once the standby has it. It must be the same connection that waits: after a
 * failover another would lead to the new primary. With no standby, this adds no round trip.
 */
export async function confirmed<T>(
  transaction: Transaction,
  read: (transaction: Transaction) => Promise<T>,
  reportsDone: (found: T) => boolean = () => true,
): Promise<T> {
  const [doubts, found] = await Promise.all([
    transaction.query(`SELECT ${IN_DOUBT}`),
    read(transaction),
  ]);
  if (doubts.length > 0 && reportsDone(found)) await transaction.query(WAIT);
  return found;
}

/** An interrupted wait ends in a success, with this warning. */
export const isInterruptedWait = ({ routine }: { routine?: string | undefined }): boolean =>
  routine === 'SyncRepWaitForLSN';
