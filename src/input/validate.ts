import { validateSync, ValidationTypes, type ValidationError } from 'class-validator';
import { constraintsOf, type Constraint } from './field.js';

const constraintsByClass = new Map<object, Constraint[]>();

/**
 * class-validator's verdict on one object. `validateSync` looks up the class's validators and
 * builds a report on every call, a fifth of the cost of a large order. So they are looked up once
 * and asked directly, and only an object that may fail one gets the report.
 */
export function validate(input: Record<string, unknown>): ValidationError[] {
  const type = input.constructor;
  if (!constraintsByClass.has(type)) constraintsByClass.set(type, constraintsOf(type));
  const passes = constraintsByClass.get(type)?.every(({ field, kind, rule }) => {
    const value = input[field];
    if (rule) return value === undefined || rule.fault(value) === undefined;
    // Other decorators may have options that only `validateSync` knows how to apply.
    return kind === ValidationTypes.IS_DEFINED && value !== undefined;
  });
  return passes ? [] : validateSync(input);
}
