import { applyDecorators } from '@nestjs/common';
import { ApiProperty, type ApiPropertyOptions } from '@nestjs/swagger';
import { IsDefined, ValidateBy } from 'class-validator';
import type { FieldError } from '../problems/problem.js';

export type InputClass<T extends object = object> = new () => T;

export interface FieldOptions {
  required?: boolean;
  description?: string;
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

const rulesByClass = new Map<object, Map<string, Rule>>();

export function rulesOf(type: InputClass): ReadonlyMap<string, Rule> {
  return rulesByClass.get(type) ?? new Map();
}

/** States a field once, for normalisation, for class-validator and for OpenAPI. */
export function Field(rule: Rule, options: FieldOptions = {}): PropertyDecorator {
  const { required = false, description } = options;
  return applyDecorators(
    (target: object, name?: string | symbol): void => {
      const type = target.constructor;
      const known =
        rulesByClass.get(type) ?? rulesByClass.get(Object.getPrototypeOf(type) as object);
      rulesByClass.set(type, new Map(known).set(String(name), rule));
    },
    ...(required ? [IsDefined({ message: 'is required, and must not be empty' })] : []),
    ValidateBy({
      name: 'rule',
      validator: {
        validate: (value) => rule.fault(value) === undefined,
        defaultMessage: (failed) => rule.fault(failed?.value) ?? '',
      },
    }),
    ApiProperty({ ...rule.schema, required, description } as ApiPropertyOptions),
  );
}
