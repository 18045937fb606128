import { Injectable } from '@nestjs/common';
import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { Reflector, type ReflectableDecorator } from '@nestjs/core';
import { from, lastValueFrom, type Observable } from 'rxjs';
import { Allowance } from './allowance.js';
import { MAX_BODY_BYTES, readJson } from './read-json.js';
import type { Request } from './request.js';

/** For a route that takes more than the usual 2 MiB. */
export const BodyLimit: ReflectableDecorator<number> = Reflector.createDecorator<number>();

type Upload = Request & { caller: { tenantId: string } };

/**
 * Reads the JSON for `@Body()`. A body parser would run before the guards, and so hold a stranger's
 * upload in memory. Until its route is done, a body counts against its tenant.
 */
@Injectable()
export class BodyInterceptor implements NestInterceptor {
  private readonly uploads = new Allowance();

  constructor(private readonly reflector: Reflector) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const request = context.switchToHttp().getRequest<Upload>();
    // An app that was made with Nest's body parser has read it already.
    if (['GET', 'HEAD'].includes(request.method ?? '') || request.readableEnded)
      return next.handle();
    const maxBytes = this.reflector.get(BodyLimit, context.getHandler()) ?? MAX_BODY_BYTES;
    return from(this.readFor(next, request, maxBytes));
  }

  private async readFor(next: CallHandler, request: Upload, maxBytes: number): Promise<unknown> {
    const giveBacks: (() => void)[] = [];
    const admit = (bytes: number): boolean => {
      const giveBack = this.uploads.take(request.caller.tenantId, bytes);
      if (giveBack) giveBacks.push(giveBack);
      return giveBack !== undefined;
    };
    try {
      request.body = await readJson(request, maxBytes, admit);
      return await lastValueFrom(next.handle(), { defaultValue: undefined });
    } finally {
      for (const giveBack of giveBacks) giveBack();
    }
  }
}
