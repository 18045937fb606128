// Somebody else's Nest app, with the packed module. It takes the service's names for its settings.
import { ClassSerializerInterceptor, Module, ValidationPipe } from '@nestjs/common';
import { APP_INTERCEPTOR, NestFactory, Reflector } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { idempotencyMigrations, IdempotencyModule, pipelining } from 'order-once-nest';
import { DataSource } from 'typeorm';
import { Envelope } from './enhancers.js';
import { HazardsController } from './hazards.controller.js';
import { Invoice } from './invoice.js';
import { InvoicesController } from './invoices.controller.js';

const { env } = process;
const number = (name: string) => (env[name] ? Number(env[name]) : undefined);

/** Queries before the commit and after it, as an outbox does. */
const OUTBOX = {
  beforeTransactionCommit: ({ manager }) => manager.query('SELECT 1'),
  afterTransactionCommit: ({ manager }) => manager.query('SELECT 1'),
};

@Module({
  imports: [
    TypeOrmModule.forRoot({
      type: 'postgres',
      url: env.DATABASE_URL,
      schema: 'billing',
      entities: [Invoice],
      migrations: [...idempotencyMigrations],
      migrationsRun: !env.UNMIGRATED,
      installExtensions: false,
      extra: env.PIPELINING ? pipelining : {},
    }),
    TypeOrmModule.forFeature([Invoice]),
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
  controllers: [InvoicesController, HazardsController],
  providers: [{ provide: APP_INTERCEPTOR, useClass: Envelope }],
})
class AppModule {}

async function main() {
  const Adapter = (await import(`@nestjs/platform-${env.ADAPTER!.toLowerCase()}`))[
    `${env.ADAPTER}Adapter`
  ];
  const app = await NestFactory.create(AppModule, new Adapter(), { logger: ['error'] });
  app.useGlobalPipes(
    new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true, transform: true }),
  );
  app.useGlobalInterceptors(new ClassSerializerInterceptor(app.get(Reflector)));
  if (env.OUTBOX) app.get(DataSource).subscribers.push(OUTBOX);
  await app.listen(0, '127.0.0.1');
  console.log(JSON.stringify({ url: await app.getUrl() }));
}

void main();
