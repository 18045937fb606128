import { Module } from '@nestjs/common';
import { APP_FILTER, APP_INTERCEPTOR, HttpAdapterHost } from '@nestjs/core';
import { Settings } from '../config/settings.js';
import { BodyInterceptor } from './body.interceptor.js';
import { ProblemFilter } from './problem.filter.js';
import { beginRequest } from './request.js';

/** Gives every request an id, a deadline, its JSON body, and problem details if it fails. */
@Module({
  providers: [
    { provide: APP_INTERCEPTOR, useClass: BodyInterceptor },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
export class HttpModule {
  constructor(
    private readonly host: HttpAdapterHost,
    private readonly settings: Settings,
  ) {}

  /** Nest calls this once it has an HTTP adapter, before it adds the routes. */
  configure(): void {
    // A hook, not middleware: the router refuses a malformed URL before any middleware runs.
    this.host.httpAdapter.setOnRequestHook(beginRequest(this.settings.requestTimeoutMs));
  }
}
