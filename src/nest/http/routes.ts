import { GUARDS_METADATA, INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import { MetadataScanner, type ModulesContainer } from '@nestjs/core';
import { ROUTE } from './exchange.js';
import { IdempotencyGuard } from '../idempotency.guard.js';
import { IdempotencyInterceptor } from '../idempotency.interceptor.js';

/**
 * Puts the pair behind each route's own guards and interceptors, in whatever order the decorators
 * were written. An interceptor inside the transaction could catch a handler's error, or retry it,
 * and so commit what should have rolled back.
 */
export function putPairLast(modules: ModulesContainer): void {
  const scanner = new MetadataScanner();
  for (const { controllers } of modules.values()) {
    for (const { metatype } of controllers.values()) {
      const prototype = metatype?.prototype as Record<string, object>;
      for (const name of scanner.getAllMethodNames(prototype)) {
        const method = prototype[name] as object;
        if (!Reflect.hasMetadata(ROUTE, method)) continue;
        putLast(method, GUARDS_METADATA, IdempotencyGuard);
        putLast(method, INTERCEPTORS_METADATA, IdempotencyInterceptor);
      }
    }
  }
}

function putLast(method: object, key: string, own: object): void {
  const all = Reflect.getMetadata(key, method) as object[];
  Reflect.defineMetadata(key, [...all.filter((each) => each !== own), own], method);
}
