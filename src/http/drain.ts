import type { Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../problems/problem.js';
import type { Middleware } from './request.js';

/** The first step of a shutdown: new work gets 503, and requests in flight finish. */
export class Drain {
  private draining = false;
  /** By connection: a pipelined response that is never reached reports no end of its own. */
  private readonly lastResponses = new Map<Socket, ServerResponse>();

  constructor(private readonly server: Server) {
    server.on('connection', (socket: Socket) =>
      socket.on('close', () => this.lastResponses.delete(socket)),
    );
  }

  readonly middleware: Middleware = (request, response, next) => {
    if (!this.draining) {
      const { socket } = request;
      this.lastResponses.set(socket, response);
      response.on('close', () => {
        if (this.lastResponses.get(socket) === response) this.lastResponses.delete(socket);
      });
      return next();
    }
    response.setHeader('Connection', 'close');
    if (request.path === '/health/live') return next();
    next(Problem.unavailable('This instance is shutting down.'));
  };

  /** The server keeps listening meanwhile, so that a probe sees readiness fail. */
  async finish(): Promise<void> {
    this.draining = true;
    while (this.lastResponses.size > 0) await sleep(10);
    this.server.close().closeAllConnections();
  }
}
