import Big from 'big.js';
import type { Rule } from './field.js';

interface DecimalLimits {
  /** Digits before the point and after it. */
  whole: number;
  fraction: number;
  least: 'above zero' | 'zero' | 'any';
  /** Zero is the default, so it means the same as no value. */
  defaultsToZero?: boolean;
}

const DECIMAL = /^-?(\d+(\.\d+)?|\.\d+)$/;
const PLAIN = /^(0|[1-9]\d*)(\.\d*[1-9])?$/;

/** A JSON number or a decimal string, as a plain decimal string with no spare zeros. */
export function decimal({ whole, fraction, least, defaultsToZero }: DecimalLimits): Rule {
  const withinLimits = new RegExp(`^-?\\d{1,${whole}}(\\.\\d{1,${fraction}})?$`);
  return {
    schema: { oneOf: [{ type: 'string', pattern: DECIMAL.source }, { type: 'number' }] },
    normalise: (value) => {
      const plain = plainDecimal(value);
      return defaultsToZero && plain === '0' ? undefined : plain;
    },
    fault: (value) => {
      if (typeof value === 'number') return 'has more than 15 significant digits; send a string';
      if (typeof value !== 'string' || !DECIMAL.test(value)) {
        return 'must be a decimal number with a point and no grouping, such as "12.50"';
      }
      if (least === 'above zero' && (value === '0' || value[0] === '-'))
        return 'must be above zero';
      if (least === 'zero' && value[0] === '-') return 'must not be negative';
      if (withinLimits.test(value)) return undefined;
      return `must have at most ${whole} digits before the point and ${fraction} after`;
    },
  };
}

const rate = decimal({ whole: 3, fraction: 6, least: 'zero' });

export const perCent: Rule = {
  ...rate,
  fault: (value) =>
    Number(value) > 100 ? 'must be from 0 to 100, in per cent' : rate.fault(value),
};

/** A whole number, which in a query comes as text. */
export function integer(min: number, max: number): Rule {
  return {
    schema: { type: 'integer', minimum: min, maximum: max },
    normalise: (value) => (typeof value === 'string' && /^\s*\d+\s*$/.test(value) ? +value : value),
    fault: (value) =>
      Number.isInteger(value) && (value as number) >= min && (value as number) <= max
        ? undefined
        : `must be a whole number from ${min} to ${max}`,
  };
}

/** Past 15 significant digits, a JSON number may no longer be the one that was written. */
export function hasSafePrecision(value: number): boolean {
  return Number.isFinite(value) && Number(value.toPrecision(15)) === value;
}

function plainDecimal(value: unknown): unknown {
  if (typeof value !== 'number' && typeof value !== 'string') return value;
  const text = String(value).trim();
  // Most values are written this way already.
  if (text.length <= 15 && PLAIN.test(text)) return text;
  if (typeof value === 'number') return hasSafePrecision(value) ? Big(value).toFixed() : value;
  // The length keeps a megabyte of digits from being spelled out, only to be refused.
  return text.length <= 1000 && DECIMAL.test(text) ? Big(text).toFixed() : text;
}
