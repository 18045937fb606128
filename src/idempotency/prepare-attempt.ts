import { parseInput } from '../input/parse-input.js';
import type { Caller } from '../tenants/access.js';
import { fingerprintOf } from './fingerprint.js';
import type { Attempt, Operation } from './operation.js';

/** Everything that is decided without the database. A refusal here leaves the key unspent. */
export function prepareAttempt<Input extends object, Command>(
  operation: Operation<Input, Command>,
  caller: Caller,
  key: string,
  json: unknown,
  params: Record<string, string> = {},
): Attempt<Command> {
  const input = parseInput(operation.input, json);
  caller.confinement?.check(key, input);
  const { content, command, subject } = operation.prepare(input, params);
  const { tenantId, deadline } = caller;
  return { tenantId, operation, key, ...fingerprintOf(content), command, subject, deadline };
}
