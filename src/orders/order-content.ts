import type { OrderContent, PricedOrder } from '../api/types.js';
import type { OrderRow } from './order.entity.js';
import type { OrderInput } from './order.input.js';

export interface NewContent {
  order: PricedOrder;
  /** Of the order's content alone, as a POST /orders with it would have. */
  fingerprint: string;
  bytes: number;
}

// What the totals, the ids and the times add to the input, as JSON.
const ADDED_BYTES = { order: 400, line: 40 };

export function hasItemisedTax({ lines, adjustments = [] }: OrderContent): boolean {
  return [lines, adjustments].some((parts) => parts.some(({ tax }) => tax !== undefined));
}

/** What a fingerprint covers: the input, less what is only checked or is the default. */
export function contentOf({ expectedTotal: _, tax, ...content }: OrderInput): OrderContent {
  const isDefault = tax === undefined || tax === '0' || hasItemisedTax(content);
  return isDefault ? content : { ...content, tax };
}

type Columns = Pick<OrderRow, 'externalId' | 'currency' | 'total' | 'lines' | 'details' | 'bytes'>;

/** An order as its row holds it. `inputBytes` is the size of its content. */
export function toColumns(order: PricedOrder, inputBytes: number): Columns {
  const { externalId = null, currency, total, lines, ...details } = order;
  const bytes = inputBytes + ADDED_BYTES.order + ADDED_BYTES.line * lines.length;
  return { externalId, currency, total, lines, details, bytes };
}
