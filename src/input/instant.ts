import { isRFC3339 } from 'class-validator';
import type { Rule } from './field.js';

/** An RFC 3339 time with an offset, as UTC to the millisecond. */
export const instant: Rule = {
  schema: { type: 'string', format: 'date-time' },
  normalise: (value) => toUtc(value) ?? value,
  fault: (value) =>
    toUtc(value)
      ? undefined
      : 'must be a real date and time from 1900 to 9999 with an offset, such as 2027-01-02T09:15:00Z',
};

/** In a query, an offset's `+` that was typed without escaping arrives as a space. */
export const instantInQuery: Rule = {
  ...instant,
  normalise: (value) => toUtc(String(value).replace(/(?<=\d) (?=\d\d:\d\d$)/, '+')) ?? value,
};

function toUtc(value: unknown): string | undefined {
  if (typeof value !== 'string') return undefined;
  const text = value.trim().toUpperCase().replace(' ', 'T');
  if (!isRFC3339(text)) return undefined;
  // Date turns 30 February into 2 March rather than refuse it.
  if (new Date(text.slice(0, 10)).getUTCDate() !== Number(text.slice(8, 10))) return undefined;
  const time = new Date(text.replace(/(\.\d{3})\d+/, '$1'));
  const year = time.getUTCFullYear();
  return year >= 1900 && year <= 9999 ? time.toISOString() : undefined;
}
