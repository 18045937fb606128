import type { Transaction } from '../core/postgres/transaction.js';
import {
  Delivery,
  DeliveryAttempt,
  STATES,
  summarise,
  type DeliveryState,
} from '../deliveries/delivery.entity.js';
import {
  getDelivery,
  resolveDelivery,
  retryDeliveries,
  retryDelivery,
} from '../deliveries/repair.js';
import { withTenant, withTenantInSteps, withTransaction } from './connect.js';
import { describe, report, type Format } from './output.js';

export async function list(name: string, options: Format & { state?: string }): Promise<void> {
  const where = options.state === undefined ? {} : { state: stateOf(options.state, STATES) };
  const deliveries = await withTenant(name, ({ manager }, { id: tenantId }) =>
    manager.find(Delivery, {
      where: { tenantId, ...where },
      order: { createdAt: 'ASC', orderId: 'ASC', afterId: { direction: 'ASC', nulls: 'FIRST' } },
    }),
  );
  report(options, deliveries.map(summarise));
}

export async function show(id: string, format: Format): Promise<void> {
  const [summary, attempts] = await withTransaction(async (transaction) => {
    const delivery = await getDelivery(transaction, id);
    return [summarise(delivery), await attemptsOf(transaction, delivery)] as const;
  });
  report(
    format,
    { ...summary, attempts },
    `${describe(summary)}\n\nAttempts\n${describe(attempts)}`,
  );
}

export async function retry(
  id: string | undefined,
  options: Format & { tenant?: string; state?: string },
): Promise<void> {
  const { tenant, state } = options;
  let retried = 1;
  if (id && !tenant && !state) {
    await withTransaction(async (t) => retryDelivery(t, await getDelivery(t, id)));
  } else if (!id && tenant && state) {
    const failed = stateOf(state, ['unresolved', 'rejected']);
    retried = await withTenantInSteps(tenant, (database, { id: tenantId }) =>
      retryDeliveries(database, tenantId, failed),
    );
  } else {
    throw new Error('deliveries retry takes either an id, or --tenant and --state');
  }
  report(options, { retried }, `Deliveries to be sent again: ${retried}`);
}

export async function resolve(id: string, format: Format): Promise<void> {
  const resolved = await withTransaction(async (transaction) => {
    await resolveDelivery(transaction, await getDelivery(transaction, id));
    return getDelivery(transaction, id);
  });
  report(format, summarise(resolved));
}

async function attemptsOf({ manager }: Transaction, { tenantId, id }: Delivery): Promise<object[]> {
  const where = { tenantId, deliveryId: id };
  const attempts = await manager.find(DeliveryAttempt, { where, order: { number: 'ASC' } });
  return attempts.map(({ number, startedAt, result, requestId }) => {
    return { number, startedAt, result: result ?? 'unknown', requestId };
  });
}

function stateOf<State extends DeliveryState>(typed: string, allowed: readonly State[]): State {
  const state = allowed.find((each) => each === typed.trim().toLowerCase());
  if (!state) throw new Error(`--state must be one of ${allowed.join(', ')}`);
  return state;
}
