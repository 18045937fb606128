import type { Deadline } from '../nest/deadline.js';
import { fingerprintOf } from '../nest/keys/fingerprint.js';
import type { Attempt, Intent, Operation } from './operation.js';

export function attemptAt<Command>(
  { content, command, subject }: Intent<Command>,
  by: { tenantId: string; operation: Operation<Command>; key: string; deadline: Deadline },
): Attempt<Command> {
  const { tenantId, operation, key, deadline } = by;
  const { fingerprint, bytes } = fingerprintOf(content);
  return {
    tenantId,
    operation,
    key,
    command,
    subject,
    fingerprint,
    bytes,
    deadline,
    claimed: false,
  };
}
