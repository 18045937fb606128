import { applyDecorators } from '@nestjs/common';
import { ApiProperty, type ApiPropertyOptions } from '@nestjs/swagger';
import { getMetadataStorage, IsDefined, ValidateBy } from 'class-validator';
import type { FieldError } from '../problems/problem.js';

export type InputClass<T extends object = object> = new () => T;

export interface FieldOptions {
  required?: boolean;
  description?: string;
  example?: string;
}

/** Where a nested object sits in the input, and where its errors go. */
export interface Place {
  pointer: string;
  errors: FieldError[];
}

/** One kind of field. */
export interface Rule {
  schema: object;
  /** The value's one spelling; `undefined` for none or the default. What is wrong stays wrong. */
  normalise: (value: unknown, place: Place) => unknown;
  /** What is wrong with the normalised value, if anything. */
  fault: (value: unknown) => string | undefined;
  /** Sends `""`, `[]` and `{}` on to the rule. Otherwise they mean the same as no value. */
  keepsBlank?: boolean;
}

/** Passed through as it is, for another decorator or a later step to check. */
export const unchecked: Rule = {
  schema: { type: 'object' },
  normalise: (value) => value,
  fault: () => undefined,
  keepsBlank: true,
};

/** One of class-validator's decorators on a class. `rule` is set if `@Field` put it there. */
export interface Constraint {
  field: string;
  kind: string;
  rule: Rule | undefined;
}

export function constraintsOf(type: object): Constraint[] {
  return getMetadataStorage()
    .getTargetValidationMetadatas(type as () => void, '', false, false)
    .map(({ propertyName: field, type: kind, name, constraints }) => {
      return { field, kind, rule: name === 'rule' ? (constraints[0] as Rule) : undefined };
    });
}

const rulesByClass = new Map<object, Map<string, Rule>>();

/** The fields of an input class: all that have `@Field` or a decorator of class-validator's. */
export function rulesOf(type: object): ReadonlyMap<string, Rule> {
  const known = rulesByClass.get(type);
  if (known) return known;
  const rules = new Map<string, Rule>();
  for (const { field, rule } of constraintsOf(type)) {
    rules.set(field, rule ?? rules.get(field) ?? unchecked);
  }
  rulesByClass.set(type, rules);
  return rules;
}

/** Whether a name is that of a field, rather than one that a caller has made up. */
export const isFieldName = (name: string): boolean =>
  [...rulesByClass.values()].some((rules) => rules.has(name));

/** States a field once, for normalisation, for class-validator and for OpenAPI. */
export function Field(rule: Rule, options: FieldOptions = {}): PropertyDecorator {
  const { required = false, ...documented } = options;
  return applyDecorators(
    ...(required ? [IsDefined({ message: 'is required, and must not be empty' })] : []),
    ValidateBy({
      name: 'rule',
      constraints: [rule],
      validator: {
        validate: (value) => value === undefined || rule.fault(value) === undefined,
        defaultMessage: (failed) => rule.fault(failed?.value) ?? '',
      },
    }),
    ApiProperty({ ...rule.schema, required, ...documented } as ApiPropertyOptions),
  );
}
