import { Injectable } from '@nestjs/common';
import { Settings } from '../config/settings.js';
import { Database } from '../database/database.js';
import type { Transaction } from '../database/transaction.js';
import { after, confirmed } from '../nest/extension.js';
import { DiskWatch } from '../telemetry/disk-watch.js';

const PROBE_MS = 2000;

// It fails as a write would, and so has the pool look for the primary again.
const WRITABLE = `DO $$ BEGIN
  IF current_setting('transaction_read_only') = 'on' THEN RAISE read_only_sql_transaction; END IF;
END $$`;

export type DatabaseState = 'ready' | 'unavailable' | 'without its standby' | 'full';

/** Whether the database can take an order. */
@Injectable()
export class Readiness {
  /** Probes that overlap share one, so that they hold one connection while the standby is away. */
  private probing: Promise<DatabaseState> | undefined;

  constructor(
    private readonly database: Database,
    private readonly disk: DiskWatch,
    private readonly settings: Settings,
  ) {}

  probe(): Promise<DatabaseState> {
    return (this.probing ??= this.ask().finally(() => (this.probing = undefined)));
  }

  private async ask(): Promise<DatabaseState> {
    const deadline = after(Math.min(PROBE_MS, 0.9 * this.settings.requestTimeoutMs));
    let writable = false;
    const check = async (transaction: Transaction): Promise<void> => {
      await transaction.query(WRITABLE);
      writable = true;
    };
    try {
      await this.database.check(deadline, (t) => confirmed(t, check));
      return this.disk.full ? 'full' : 'ready';
    } catch {
      return writable ? 'without its standby' : 'unavailable';
    }
  }
}
