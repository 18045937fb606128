// The package order-once-nest.
export { IdempotencyError, type IdempotencyErrorCode } from '../core/errors.js';
export { outsideTransaction } from '../core/handler.js';
export { idempotencyMigrations } from '../core/key-table.js';
export type { KeyState } from '../core/look-up.js';
export { pipelining } from '../core/postgres/pipelining.js';
export type { Tenant } from '../core/tenant-id.js';
export type { RouteOptions } from './exchange.js';
export { IdempotencyModule } from './idempotency.module.js';
export { IdempotencyService, type AsJson, type Done, type KeyName } from './idempotency.service.js';
export { CurrentKey, CurrentTransaction, Idempotent } from './idempotent.decorator.js';
export type { IdempotencyOptions } from './options.js';
