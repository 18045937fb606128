import type { Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NodeAdapter } from '@nestjs/platform-node';
import type { Server } from 'node:http';
import { AppModule } from './app.module.js';
import type { Settings } from './config/settings.js';
import type { Database } from './database/database.js';
import { DatabaseModule } from './database/database.module.js';
import { configureServer } from './http/configure-server.js';
import { corsOptions } from './http/cors.js';
import { Drain } from './http/drain.js';
import { serveOpenApi } from './http/openapi.js';
import { beginRequest } from './http/request.js';

export interface Service {
  url: string;
  /** Refuses new work, finishes what has begun, and closes the database. */
  stop: () => Promise<void>;
}

export async function startService(
  database: Database,
  settings: Settings,
  module: Type = AppModule,
): Promise<Service> {
  const root = { module, imports: [DatabaseModule.forRoot(database, settings)] };
  // Nest's own logger would print errors whole, with whatever they quote.
  const options = { bodyParser: false, logger: false, abortOnError: false } as const;
  const adapter = new NodeAdapter();
  // A hook, not middleware: the router refuses a malformed URL before any middleware runs.
  adapter.setOnRequestHook(beginRequest(settings.requestTimeoutMs) as never);
  const app = await NestFactory.create(root, adapter, options);
  const server = app.getHttpServer() as Server;
  const drain = new Drain(server);

  configureServer(server, settings.requestTimeoutMs);

  if (settings.corsOrigins.length > 0) app.enableCors(corsOptions(settings.corsOrigins));
  app.use(drain.middleware);
  serveOpenApi(app);

  const { host, port } = settings;
  await app.init();
  await app.listen(port, host).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Cannot listen on HOST ${host} and PORT ${port}: ${error.code}`);
  });
  return {
    url: await app.getUrl(),
    stop: async (): Promise<void> => {
      await drain.finish();
      await app.close();
    },
  };
}
