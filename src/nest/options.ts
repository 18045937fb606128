import { ConfigurableModuleBuilder } from '@nestjs/common';
import { DEFAULTS, isOff, isSchedule, RANGES } from './defaults.js';
import type { Extension } from './extension.js';
import type { Tenant } from './keys/tenant-id.js';

/** Whatever the app's HTTP adapter and guards have made of a request. */
// oxlint-disable-next-line typescript/no-explicit-any -- as in Nest's own getRequest()
export type AnyRequest = any;

export interface IdempotencyOptions {
  /** Whose keys a request uses. It is called after the guards. A request with none is refused. */
  tenant: (request: AnyRequest) => Tenant | null | undefined | Promise<Tenant | null | undefined>;
  /** How long an answer is replayed. The default is 7 days. */
  retentionSeconds?: number;
  /** How long a duplicate waits for a running first attempt before it gets 409. The default is 2000. */
  waitMs?: number;
  /** How long a request may wait to begin, and then its handler may take. The default is 8000. */
  timeoutMs?: number;
  /** When expired keys are deleted: a cron expression, or `off`. The default is every minute. */
  purgeCron?: string;
  /** Not covered by the manual, and so free to change in any release. */
  extension?: Extension;
}

/** The options, checked and with their defaults. */
export type Configuration = IdempotencyOptions &
  Required<Pick<IdempotencyOptions, keyof typeof RANGES | 'purgeCron'>> & { maxPending: number };

export const CONFIGURATION: unique symbol = Symbol('IdempotencyConfiguration');

export const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<IdempotencyOptions>().setClassMethodName('forRoot').build();

export function configure(options: IdempotencyOptions): Configuration {
  const { tenant, purgeCron = DEFAULTS.purgeCron, extension } = options;
  const refuse = (reason: string): never => {
    throw new TypeError(`The option ${reason} (IdempotencyModule)`);
  };
  const integer = (name: keyof typeof RANGES): number => {
    // Number(), since an option often comes straight from the environment.
    const [value, [min, max]] = [Number(options[name] ?? DEFAULTS[name]), RANGES[name]];
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    return refuse(`${name} must be a whole number from ${min} to ${max}`);
  };

  if (typeof tenant !== 'function') refuse('tenant must be a function of the request');
  if (!isOff(purgeCron) && !isSchedule(purgeCron)) {
    refuse('purgeCron must be a cron expression that names a time to come, or "off"');
  }
  return {
    tenant,
    retentionSeconds: integer('retentionSeconds'),
    waitMs: integer('waitMs'),
    timeoutMs: integer('timeoutMs'),
    purgeCron,
    maxPending: extension?.maxPending ?? DEFAULTS.maxPending,
    extension,
  };
}
