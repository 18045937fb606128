import { Inject, Injectable } from '@nestjs/common';
import type { Answer, Attempt } from './attempt.js';
import { after } from './deadline.js';
import { fingerprintOf } from './keys/fingerprint.js';
import { tenantIdOf } from './keys/tenant-id.js';
import { log } from './log.js';
import { CONFIGURATION, type Configuration } from './options.js';
import { isUnavailable, sqlState } from './postgres/failures.js';
import { Pool } from './postgres/pool.js';
import { runTransaction, type Handler } from './run-transaction.js';
import { Statements } from './transaction/statements.js';
import { Attempts } from './waiting/attempts.js';

export interface Call {
  tenant: unknown;
  operation: string;
  key: string;
  /** What must be the same in a retry. */
  input: unknown;
}

/** Gives each call of a handler, from a route or from `run()`, a transaction of its own. */
@Injectable()
export class Handlers {
  private readonly statements: Statements;

  constructor(
    private readonly pool: Pool,
    private readonly attempts: Attempts,
    @Inject(CONFIGURATION) private readonly options: Configuration,
  ) {
    this.statements = new Statements(pool);
  }

  async run({ tenant, operation, key, input }: Call, handler: Handler): Promise<Answer> {
    const attempt: Attempt = {
      tenantId: tenantIdOf(tenant),
      operation,
      key,
      fingerprint: fingerprintOf(input).fingerprint,
      deadline: after(this.options.timeoutMs),
      transact: () => runTransaction(this.pool, this.statements, attempt, handler, this.options),
    };
    try {
      return await this.attempts.settle(attempt);
    } catch (error) {
      if (isUnavailable(error)) logUnavailable(attempt, error as Error);
      throw error;
    }
  }
}

/** Nest logs no HttpException, so nobody would hear of a 503. */
function logUnavailable({ operation, claimed }: Attempt, error: Error): void {
  const when = claimed ? 'after its handler had begun' : 'and its handler did not run';
  const code = sqlState(error);
  log.error(`${operation} got 503 ${when}. ${error.message}${code ? ` (SQLSTATE ${code})` : ''}`);
}
