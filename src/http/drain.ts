import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../problems/problem.js';
import type { Middleware } from './request.js';

/** The first step of a shutdown: new work gets 503, and requests in flight finish. */
export class Drain {
  private draining = false;
  private inFlight = 0;

  constructor(private readonly server: Server) {}

  readonly middleware: Middleware = (request, response, next) => {
    if (!this.draining) {
      this.inFlight++;
      void request.answered.then(() => this.inFlight--);
      return next();
    }
    response.setHeader('Connection', 'close');
    if (request.path === '/health/live') return next();
    next(Problem.unavailable('This instance is shutting down.'));
  };

  /** The server keeps listening meanwhile, so that a probe sees readiness fail. */
  async finish(): Promise<void> {
    this.draining = true;
    while (this.inFlight > 0) await sleep(10);
    this.server.close().closeAllConnections();
  }
}
