// Somebody else's Nest app, with the packed module. It takes the service's names for its settings.
import { ClassSerializerInterceptor, Module, ValidationPipe } from '@nestjs/common';
import { APP_INTERCEPTOR, NestFactory, Reflector } from '@nestjs/core';
import { EventEmitterModule } from '@nestjs/event-emitter';
import { TypeOrmModule } from '@nestjs/typeorm';
import { idempotencyMigrations, IdempotencyModule } from 'order-once-nest';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { Envelope, OUTBOX } from './enhancers.js';
import { HazardsController } from './hazards.controller.js';
import { Invoice } from './invoice.js';
import { InvoicesController } from './invoices.controller.js';
import { JoiningController } from './joining.controller.js';
import { Ledger } from './ledger.service.js';
import { loadLibraries } from './libraries.js';

const { env } = process;
const number = (name: string) => (env[name] ? Number(env[name]) : undefined);

const database = {
  type: 'postgres' as const,
  url: env.DATABASE_URL,
  schema: 'billing',
  entities: [Invoice],
  installExtensions: false,
  driver: env.WITHOUT_NATIVE ? { ...pg, native: null } : undefined,
};

@Module({
  imports: [
    TypeOrmModule.forRoot({
      ...database,
      migrations: [...idempotencyMigrations],
      migrationsRun: !env.UNMIGRATED,
    }),
    TypeOrmModule.forRoot({ ...database, name: 'other', poolSize: 1 }),
    TypeOrmModule.forFeature([Invoice]),
    EventEmitterModule.forRoot(),
    IdempotencyModule.forRootAsync({
      useFactory: () => ({
        tenant: (request) => request.user.accountId,
        waitMs: number('IDEMPOTENCY_WAIT_MS'),
        timeoutMs: number('REQUEST_TIMEOUT_MS'),
        retentionSeconds: number('IDEMPOTENCY_RETENTION_SECONDS'),
        purgeCron: env.PURGE_CRON,
      }),
    }),
  ],
  controllers: [InvoicesController, HazardsController, JoiningController],
  providers: [Ledger, { provide: APP_INTERCEPTOR, useClass: Envelope }],
})
class AppModule {}

async function main() {
  const Adapter = (await import(`@nestjs/platform-${env.ADAPTER!.toLowerCase()}`))[
    `${env.ADAPTER}Adapter`
  ];
  const libraries = env.LIBRARIES ? await loadLibraries() : undefined;
  const root = { module: AppModule, imports: libraries?.imports };
  const app = await NestFactory.create(root, new Adapter(), { logger: ['error'] });
  libraries?.attach(app);
  app.useGlobalPipes(
    new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true, transform: true }),
  );
  app.useGlobalInterceptors(new ClassSerializerInterceptor(app.get(Reflector)));
  if (env.OUTBOX) app.get(DataSource).subscribers.push(OUTBOX);
  await app.listen(env.PORT ?? 0, '127.0.0.1');
  console.log(JSON.stringify({ url: await app.getUrl() }));
}

void main();
