import type { PricedOrder } from '../api/types.js';
import { fingerprintOf } from '../nest/extension.js';
import type { SetOperation } from '../operations/operation.js';
import { Problem } from '../problems/problem.js';
import type { Intent } from '../sets/operation.js';
import { changeStatement, changing, isRetryOf } from './change-orders.js';
import { versionConflict, type Change } from './change-orders.js';
import { CURRENT_FINGERPRINT } from './lock-orders.js';
import { contentOf, toColumns } from './order-content.js';
import type { AmendInput } from './order.input.js';
import { priceOrder } from './pricing.js';
import { orderIdOf } from './read-orders.js';

export interface Amendment {
  id: string;
  expectedVersion: number;
  order: PricedOrder;
  /** Of the order's content alone, as a POST /orders with it would have. */
  fingerprint: string;
  bytes: number;
}

const AMEND: Change<Amendment> = {
  statement: changeStatement('order.amended', {
    columns: 'fingerprint text, total numeric, lines jsonb, details jsonb, bytes integer',
    // Every part of a statement sees the rows as they were before it.
    also: [
      `
      INSERT INTO order_versions (tenant_id, order_id, version, fingerprint, total, lines, details, bytes)
      SELECT $1, orders.id, version, ${CURRENT_FINGERPRINT}, orders.total, orders.lines, orders.details, orders.bytes
      FROM sent JOIN orders ON orders.ctid = sent.address`,
    ],
    set: `version = version + 1, amended_fingerprint = decode(sent.fingerprint, 'hex'),
          total = sent.total, lines = sent.lines, details = sent.details, bytes = sent.bytes`,
  }),

  doneBefore: {
    ask: ({ command: { id, expectedVersion, fingerprint } }) => ({
      id,
      version: expectedVersion + 1,
      fingerprint,
    }),
    statement: `
      SELECT place, true AS replaced, (
        SELECT idempotency_key FROM events WHERE tenant_id = $1 AND order_id = sent.id
          AND type = 'order.amended' AND version = sent.version LIMIT 1) AS key
      FROM jsonb_to_recordset($2) AS sent (place integer, id uuid, version integer, fingerprint text)
      WHERE decode(sent.fingerprint, 'hex') = (
        SELECT fingerprint FROM order_versions WHERE tenant_id = $1 AND order_id = sent.id AND version = sent.version)`,
  },

  judge(current, { command: { expectedVersion, order, fingerprint, bytes }, key }, doneBefore) {
    const { externalId, currency, ...columns } = toColumns(order, bytes);
    const changed = Object.entries({ externalId, currency }).filter(
      ([name, value]) => value !== current[name as 'externalId' | 'currency'],
    );
    if (changed.length > 0) {
      const message = "must be the same as the order's; it cannot be amended";
      return Problem.invalid(changed.map(([name]) => ({ pointer: `/order/${name}`, message })));
    }

    if (fingerprint === current.fingerprint) return {};
    if (doneBefore) return isRetryOf(doneBefore, key) ? {} : versionConflict(current);
    const members = { orderId: current.id };
    if (current.status === 'cancelled') {
      return new Problem('ORDER_CANCELLED', 'A cancelled order cannot be amended.', members);
    }
    if (current.redacted) {
      return new Problem('ORDER_REDACTED', 'A redacted order cannot be amended.', members);
    }
    if (expectedVersion !== current.version) return versionConflict(current);
    return {
      write: { fingerprint, ...columns },
      receipt: { version: expectedVersion + 1, total: order.total },
    };
  },
};

export const AMEND_ORDER: SetOperation<Amendment> = {
  name: 'amend_order',
  permission: 'orders:amend',
  problems: [
    'NOT_FOUND',
    'TOTAL_MISMATCH',
    'ORDER_CANCELLED',
    'ORDER_REDACTED',
    'VERSION_CONFLICT',
  ],
  ...changing(AMEND),
};

export function intentToAmend(
  typed: string,
  { expectedVersion, order }: AmendInput,
): Intent<Amendment> {
  const [id, content] = [orderIdOf(typed), contentOf(order)];
  const command = {
    id,
    expectedVersion,
    order: priceOrder(order, '/order'),
    ...fingerprintOf(content),
  };
  return { content: { id, expectedVersion, order: content }, command, subject: id };
}
