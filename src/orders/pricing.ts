import Big from 'big.js';
import type { OrderContent, PricedOrder } from '../api/types.js';
import { Problem, type FieldError } from '../problems/problem.js';
import { MINOR_UNITS } from './currency.js';
import { AMOUNT_DIGITS } from './order.input.js';

const ZERO = Big(0);
const TOO_LARGE = Big(10).pow(AMOUNT_DIGITS);

/**
 * Works out the totals in exact decimals, and checks the rules that span several fields. `root`
 * points to the order in the body, for errors.
 */
export function priceOrder(
  order: OrderContent,
  expectedTotal?: string,
  root: string = '',
): PricedOrder {
  const decimals = MINOR_UNITS.get(order.currency) ?? 0;
  const errors: FieldError[] = [];
  const refuse = (pointer: string, message: string): void =>
    void errors.push({ pointer: root + pointer, message });
  const amount = (value: string | undefined, pointer: string): Big => {
    if (value === undefined) return ZERO;
    if ((value.split('.')[1]?.length ?? 0) > decimals) {
      refuse(pointer, `must have at most ${decimals} decimals in ${order.currency}`);
    }
    return Big(value);
  };

  const noDiscount = ZERO.toFixed(decimals);
  let subtotal = ZERO;
  const lines = order.lines.map(
    ({ sku, name, quantity, unit, unitPrice, discount, metadata }, at) => {
      if (!sku && !name) refuse(`/lines/${at}/sku`, 'is required where there is no name');
      const value = Big(quantity).times(unitPrice).round(decimals, Big.roundHalfUp);
      const off = discount && amount(discount, `/lines/${at}/discount`);
      if (off && off.gt(value)) refuse(`/lines/${at}/discount`, "must be at most the line's value");
      const total = off ? value.minus(off) : value;
      subtotal = subtotal.plus(total);
      // Field by field: spreading a line took as long as its arithmetic.
      return {
        sku,
        name,
        quantity,
        unit,
        unitPrice,
        metadata,
        discount: off ? off.toFixed(decimals) : noDiscount,
        total: total.toFixed(decimals),
      };
    },
  );

  const tax = amount(order.tax, '/tax');
  let total = order.pricesIncludeTax ? subtotal : subtotal.plus(tax);
  const adjustments = order.adjustments?.map((adjustment, at) => {
    const pointer = `/adjustments/${at}/amount`;
    const value = amount(adjustment.amount, pointer);
    if (value.lt(ZERO) && adjustment.type !== 'rounding') {
      refuse(pointer, 'must not be negative; a discount is subtracted as it stands');
    }
    total = adjustment.type === 'discount' ? total.minus(value) : total.plus(value);
    return { ...adjustment, amount: value.toFixed(decimals) };
  });

  const expected = amount(expectedTotal, '/expectedTotal');
  if (errors.length === 0 && total.lt(ZERO)) refuse('/adjustments', 'take the total below zero');
  if (total.gte(TOO_LARGE)) refuse('/lines', `give a total of over ${AMOUNT_DIGITS} digits`);
  if (errors.length > 0) throw Problem.invalid(errors);

  const computed = total.toFixed(decimals);
  if (expectedTotal !== undefined && !expected.eq(total)) {
    const detail = `${root}/expectedTotal is ${expected.toFixed(decimals)}, but the total is ${computed}.`;
    throw new Problem('TOTAL_MISMATCH', detail, { total: computed });
  }
  return Object.assign({}, order, {
    lines,
    adjustments,
    tax: tax.toFixed(decimals),
    pricesIncludeTax: order.pricesIncludeTax ?? false,
    subtotal: subtotal.toFixed(decimals),
    total: computed,
  });
}
