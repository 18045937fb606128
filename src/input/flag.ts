import { isBoolean } from 'class-validator';
import type { Rule } from './field.js';

/** True or false, where false is the default and so means the same as no value. */
export const flag: Rule = {
  schema: { type: 'boolean', default: false },
  normalise: (value) => (value === false ? undefined : value),
  fault: (value) => (isBoolean(value) ? undefined : 'must be true or false'),
};
