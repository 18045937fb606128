import { Inject, Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { attemptAt } from '../sets/sets.js';
import { after } from './deadline.js';
import { checkConfinement, confined, ordinary, outsideTransaction } from './transaction/scope.js';
import type { Handler } from './transaction/scope.js';
import { Idempotency } from './waiting/attempts.js';
import { checkKey } from './keys/key.js';
import { lookUp, type KeyState } from './keys/look-up.js';
import { bodyOf, checkOperationName, type Operation } from '../sets/operation.js';
import { Database } from '../database/database.js';
import { tenantIdOf, type Tenant } from './keys/tenant-id.js';
import { CONFIGURATION, type Configuration } from './options.js';

export interface KeyName {
  tenant: Tenant;
  operation: string;
  key: string;
}

/** What is left of a value once it has been JSON. */
export type AsJson<T> = T extends { toJSON(): infer Json }
  ? Json
  : T extends object
    ? { [Name in keyof T]: AsJson<T[Name]> }
    : T;

export interface Done<T> {
  /** What the handler returned. It is read from the saved JSON, the first time too. */
  value: AsJson<T>;
  replayed: boolean;
  expiresAt: string;
}

/** The guarantee with no HTTP, for queue consumers and jobs. */
@Injectable()
export class IdempotencyService {
  constructor(
    private readonly idempotency: Idempotency,
    private readonly database: Database,
    @Inject(CONFIGURATION) private readonly options: Configuration,
  ) {}

  /**
   * Runs `handler` in a transaction that saves its value under the key, unless the key has one
   * already. `input` must then be the same. It throws what the handler throws, or `IdempotencyError`.
   */
  async run<T>(
    { input, ...name }: KeyName & { input?: unknown },
    handler: (manager: EntityManager) => T | Promise<T>,
  ): Promise<Done<T>> {
    // Inside another handler this would be a second transaction, with a commit of its own.
    checkConfinement();
    const command: Handler = async (manager) => {
      return { status: 200, location: '', body: await confined(async () => handler(manager)) };
    };
    const by = { ...scope(name), deadline: after(this.options.timeoutMs) };
    const answer = await this.idempotency.settle(attemptAt({ content: input, command }, by));
    const { replayed, expiresAt } = answer;
    return { value: bodyOf(answer) as AsJson<T>, replayed, expiresAt };
  }

  /** `absent` does not mean failed: an attempt may still be on its way. */
  async lookUp(name: KeyName): Promise<KeyState> {
    const scoped = { ...scope(name), deadline: after(this.options.timeoutMs) };
    const queued = this.idempotency.isPending(scoped);
    return outsideTransaction(() =>
      this.database.lookUpFor(scoped, (t) => lookUp(t, scoped, queued)),
    );
  }
}

function scope(name: KeyName): { tenantId: string; operation: Operation<Handler>; key: string } {
  const operation = ordinary(checkOperationName(name.operation));
  return { tenantId: tenantIdOf(name.tenant), operation, key: checkKey(name.key) };
}
