export interface SessionOptions {
  /** The limit of a statement, and of a transaction that is given no deadline. */
  timeoutMs: number;
  /**
   * For a pool that serves nothing else: more settings, and leave to set all of them once per
   * connection. They must keep a statement that is planned once to its index.
   */
  dedicated?: Record<string, string>;
}

export interface Server {
  synchronousCommit: string;
  /** There the check of a client's connection cannot be turned on. */
  onWindows: boolean;
}

/**
 * Statements that set what the guarantee relies on, whatever the server's defaults are. LOCAL settings
 * end with their transaction, so they reach neither the app's other queries nor a pooler's clients.
 */
export function sessionSettings(
  { timeoutMs, dedicated }: SessionOptions,
  scope: 'SESSION' | 'LOCAL',
  { synchronousCommit, onWindows }: Server,
): string[] {
  const values = {
    statement_timeout: timeoutMs,
    // Frees the keys of a frozen instance,
    idle_in_transaction_session_timeout: timeoutMs,
    // of a killed one whose statement is still waiting for a lock,
    client_connection_check_interval: onWindows ? 0 : '250ms',
    // and of one whose network vanished in the middle of a message.
    tcp_keepalives_idle: 4,
    tcp_keepalives_interval: 1,
    tcp_keepalives_count: 5,
    tcp_user_timeout: '9s',
    // An answer promises a durable commit. Only remote_apply promises more.
    synchronous_commit: synchronousCommit === 'remote_apply' ? synchronousCommit : 'on',
    // A wait for the standby that was interrupted shows in nothing but a warning.
    client_min_messages: 'notice',
    ...dedicated,
  };
  const calls = Object.entries(values).map(
    ([name, value]) => `set_config('${name}', '${value}', ${scope === 'LOCAL'})`,
  );
  // Inside a transaction it is too late for a default, and after a query for the level itself.
  const isolation = scope === 'LOCAL' && dedicated?.['default_transaction_isolation'];
  const first = isolation ? [`SET TRANSACTION ISOLATION LEVEL ${isolation}`] : [];
  return [...first, `SELECT ${calls.join(' || ')}`];
}
