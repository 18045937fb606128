// An ordinary handler: one call, a transaction to itself, and a TypeORM EntityManager.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { DataSource, EntityManager } from 'typeorm';
import type { Operation, Result } from '../../sets/operation.js';
import { hasEnded } from '../postgres/connection.js';
import type { Transaction } from '../../database/transaction.js';

export type Handler = (manager: EntityManager) => Promise<Result>;

/** The transaction that the running code is in, and whether that code is the handler itself. */
const current = new AsyncLocalStorage<
  { transaction: Transaction; confined: boolean } | undefined
>();

/** The operation whose command is the handler to call. */
export function ordinary(name: string): Operation<Handler> {
  return {
    name,
    alone: true,
    handle: (transaction, attempts) =>
      current.run({ transaction, confined: false }, () =>
        Promise.all(attempts.map(({ command }) => command(transaction.manager))),
      ),
  };
}

/** Holds `work`, and all that it starts, to the transaction. Pipes run before it, and stay free. */
export function confined<T>(work: () => T): T {
  const store = current.getStore();
  return store ? current.run({ ...store, confined: true }, work) : work();
}

/** Lets a handler run `work` beside its transaction, on purpose. No rollback undoes it. */
export function outsideTransaction<T>(work: () => T): T {
  return current.getStore() ? current.run(undefined, work) : work();
}

/** Throws if a handler is about to use anything but its own `manager`. */
export function checkConfinement(manager?: EntityManager): void {
  const store = current.getStore();
  if (!store?.confined) return;
  if (store.transaction.manager === manager) {
    if (store.transaction.isOpen) return;
    throw hasEnded();
  }
  throw new Error(
    'An idempotent handler went round its transaction. Use the EntityManager that it is given ' +
      '(@CurrentTransaction() manager; manager.withRepository(repository) for an injected ' +
      'repository), or wrap work that must not roll back in outsideTransaction().',
  );
}

/** Such a query would commit by itself, whatever became of the key. */
export function stopStrayQueries(dataSource: DataSource): void {
  dataSource.subscribers.push({ beforeQuery: ({ manager }) => checkConfinement(manager) });
}
