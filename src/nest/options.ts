import { ConfigurableModuleBuilder } from '@nestjs/common';
import type { Deadline } from './deadline.js';
import { DEFAULTS, isOff, isSchedule, RANGES } from './defaults.js';
import type { Limits } from './waiting/attempts.js';
import type { Answer, Attempt } from '../sets/operation.js';
import type { DatabaseOptions } from '../database/database.js';
import type { Expiry } from './keys/purge.js';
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
  /** When an attempt with no answer rolls back and gets 503. The default is 8000. */
  timeoutMs?: number;
  /** When expired keys are deleted: a cron expression, or `off`. The default is every minute. */
  purgeCron?: string;
  /** Not covered by the manual, and so free to change in any release. */
  advanced?: AdvancedOptions;
}

export interface AdvancedOptions
  extends
    Partial<Pick<Limits, 'maxPending' | 'onTransaction'>>,
    Pick<DatabaseOptions, 'dedicated' | 'onOutage'> {
  /** For an app whose clock starts before the guards. */
  deadlineOf?: (request: AnyRequest) => Deadline;
  alsoPurge?: Expiry[];
  onAnswer?: (request: AnyRequest, attempt: Attempt, answer: Answer) => void;
  onPurge?: (deletedKeys: number) => void;
  onPurgeFailure?: (error: unknown) => void;
}

/** The options, checked and with their defaults. */
export type Configuration = Required<Omit<IdempotencyOptions, 'advanced'>> &
  AdvancedOptions &
  Limits;

export const CONFIGURATION: unique symbol = Symbol('IdempotencyConfiguration');

export const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<IdempotencyOptions>().setClassMethodName('forRoot').build();

export function configure(options: IdempotencyOptions): Configuration {
  const { tenant, purgeCron = DEFAULTS.purgeCron, advanced } = options;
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
    maxPending: DEFAULTS.maxPending,
    ...advanced,
  };
}
