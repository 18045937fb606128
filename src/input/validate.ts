import { getMetadataStorage, validateSync, ValidationTypes } from 'class-validator';
import type { ValidationError } from 'class-validator';

type Check = (input: Record<string, unknown>) => boolean;

const checksByClass = new Map<object, Check[]>();

/**
 * class-validator's verdict on one object. `validateSync` looks up the class's validators and
 * builds a report on every call, a fifth of the cost of a large order. So they are looked up once
 * and asked directly, and only an object that fails one gets the report.
 */
export function validate(input: object): ValidationError[] {
  const type = input.constructor;
  if (!checksByClass.has(type)) checksByClass.set(type, checksOf(type));
  const passes = checksByClass.get(type)?.every((check) => check(input as Record<string, unknown>));
  return passes ? [] : validateSync(input, { skipUndefinedProperties: true });
}

function checksOf(type: object): Check[] {
  const storage = getMetadataStorage();
  const declared = storage.getTargetValidationMetadatas(type as () => void, '', false, false);
  return declared.map(({ type: kind, name, propertyName, constraintCls }): Check => {
    if (kind === ValidationTypes.IS_DEFINED) return (input) => input[propertyName] !== undefined;
    // Other decorators may have options that only `validateSync` knows how to apply.
    const validator =
      name === 'rule' && storage.getTargetValidatorConstraints(constraintCls)[0]?.instance;
    if (!validator) return () => false;
    return (input) =>
      input[propertyName] === undefined || validator.validate(input[propertyName]) === true;
  });
}
