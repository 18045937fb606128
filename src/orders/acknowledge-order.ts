import type { Intent } from '../sets/operation.js';
import type { SetOperation } from '../operations/operation.js';
import { Problem } from '../problems/problem.js';
import { changeStatement, changing, versionConflict, type Change } from './change-orders.js';
import type { AcknowledgeInput } from './order.input.js';
import { orderIdOf } from './read-orders.js';

export interface AcknowledgementOfOrder extends AcknowledgeInput {
  id: string;
}

const ACKNOWLEDGE: Change<AcknowledgementOfOrder> = {
  statement: changeStatement('order.acknowledged', {
    columns: 'version integer, outcome text, reference text, reason text, fingerprint text',
    also: `
      INSERT INTO acknowledgements (tenant_id, order_id, version, outcome, reference, reason, fingerprint, recorded_at)
      SELECT $1, id, version, outcome, reference, reason, decode(fingerprint, 'hex'), now FROM sent`,
    set: 'ack_version = sent.version, ack_outcome = outcome',
  }),

  doneBefore: {
    ask: ({ command, fingerprint }) => ({ ...command, fingerprint }),
    statement: `
      SELECT place FROM jsonb_to_recordset($2) AS sent (place integer, id uuid, version integer, outcome text, fingerprint text)
      WHERE decode(sent.fingerprint, 'hex') = (
        SELECT fingerprint FROM acknowledgements
        WHERE (tenant_id, order_id, version, outcome) = ($1, sent.id, sent.version, sent.outcome))`,
  },

  judge(order, { command: sent, fingerprint }) {
    if (order.doneBefore) return {};
    if (sent.version > order.version) return versionConflict(order);

    const { ackVersion, ackOutcome } = order;
    const acceptsAfterAll =
      sent.version === ackVersion && ackOutcome === 'rejected' && sent.outcome === 'accepted';
    if (sent.version > (ackVersion ?? 0) || acceptsAfterAll) {
      return { write: { ...sent, fingerprint, reason: order.redacted ? undefined : sent.reason } };
    }
    const detail = `Version ${ackVersion} is on record as ${ackOutcome}, and this does not follow from that.`;
    return new Problem('ACKNOWLEDGEMENT_CONFLICT', detail, { orderId: order.id });
  },
};

export const ACKNOWLEDGE_ORDER: SetOperation<AcknowledgementOfOrder> = {
  name: 'acknowledge_order',
  permission: 'orders:acknowledge',
  problems: ['NOT_FOUND', 'VERSION_CONFLICT', 'ACKNOWLEDGEMENT_CONFLICT'],
  ...changing(ACKNOWLEDGE),
};

export function intentToAcknowledge(
  id: string,
  input: AcknowledgeInput,
): Intent<AcknowledgementOfOrder> {
  const { version, outcome, reference, reason } = input;
  const command = { id: orderIdOf(id), version, outcome, reference, reason };
  return { content: command, command, subject: command.id };
}
