import { pointerTo } from '../problems/problem.js';
import { hasSafePrecision } from './decimal.js';
import type { Rule } from './field.js';
import { isObject } from './is-object.js';

const NOT_ASCII = /[\u0080-\uffff]/;

/** Trimmed and composed (NFC), of up to `max` code points. */
export function text(max: number = 255): Rule {
  return {
    schema: { type: 'string', maxLength: max },
    // Composing takes quadratic time on runs of accents, so text that cannot fit is left alone.
    normalise: (value) => {
      if (typeof value !== 'string') return value;
      const trimmed = value.trim();
      return trimmed.length > 6 * max || !NOT_ASCII.test(trimmed)
        ? trimmed
        : trimmed.normalize('NFC');
    },
    fault: (value) => textFault(value, max),
  };
}

/** Text that may also come as a JSON integer. */
export function identifier(max: number): Rule {
  const rule = text(max);
  return {
    schema: { oneOf: [rule.schema, { type: 'integer' }] },
    normalise: (value, place) =>
      Number.isSafeInteger(value) && hasSafePrecision(value as number)
        ? String(value)
        : rule.normalise(value, place),
    fault: (value) => {
      if (typeof value === 'number') return 'must be a string, or an integer of up to 15 digits';
      return value === '' ? 'must not be blank; leave it out if there is none' : rule.fault(value);
    },
  };
}

/** A code from a standard list, in any letter case. */
export function code(isKnown: (code: string) => boolean, expected: string): Rule {
  return {
    schema: { type: 'string' },
    normalise: (value) =>
      typeof value === 'string' ? value.trim().replace(/^[a-z]+$/i, (c) => c.toUpperCase()) : value,
    fault: (value) =>
      typeof value === 'string' && /^[A-Z]+$/.test(value) && isKnown(value)
        ? undefined
        : `must be ${expected}`,
  };
}

export function oneOf(choices: readonly string[]): Rule {
  return {
    schema: { type: 'string', enum: choices },
    normalise: (value) => (typeof value === 'string' ? value.trim() : value),
    fault: (value) =>
      choices.includes(value as string) ? undefined : `must be one of ${choices.join(', ')}`,
  };
}

/** Names and string values, kept exactly as sent. */
export function metadata(maxEntries: number): Rule {
  const values = { type: 'string', maxLength: 500 };
  const entryFault = (name: string, value: unknown): string | undefined => {
    const nameFault = textFault(name, 64);
    return nameFault ? `has a name that ${nameFault}` : textFault(value, values.maxLength);
  };
  const fits = (value: unknown): value is Record<string, unknown> =>
    isObject(value) && Object.keys(value).length <= maxEntries;
  return {
    schema: { type: 'object', maxProperties: maxEntries, additionalProperties: values },
    normalise: (value, place) => {
      for (const [name, entry] of fits(value) ? Object.entries(value) : []) {
        const message = entryFault(name, entry);
        if (message) place.errors.push({ pointer: pointerTo(place.pointer, name), message });
      }
      return value;
    },
    fault: (value) =>
      fits(value) ? undefined : `must be an object of at most ${maxEntries} entries`,
  };
}

function textFault(value: unknown, max: number): string | undefined {
  if (typeof value !== 'string') return 'must be a string';
  // A code point takes one or two UTF-16 units, so only the lengths in between need counting.
  if (value.length > max && (value.length > 2 * max || Array.from(value).length > max)) {
    return `must be at most ${max} characters long`;
  }
  if (value.includes('\0')) return 'must not contain NUL';
  return value.isWellFormed() ? undefined : 'must not contain a lone surrogate';
}
