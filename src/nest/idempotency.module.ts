import { Global, Module, type BeforeApplicationShutdown } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { stopStrayQueries } from './transaction/scope.js';
import { Idempotency } from './waiting/attempts.js';
import { checkDatabase } from './keys/key-table.js';
import { Database } from '../database/database.js';
import { AnswerInterceptor } from './http/answer.interceptor.js';
import { IdempotencyService } from './idempotency.service.js';
import { CONFIGURATION, ConfigurableModuleClass, configure } from './options.js';
import { MODULE_OPTIONS_TOKEN, type Configuration } from './options.js';
import { PurgeService } from './purge.service.js';
import { putPairLast } from './http/routes.js';

/** Import it once, with `forRoot` or `forRootAsync`, beside `TypeOrmModule`. */
@Global()
@Module({
  providers: [
    { provide: CONFIGURATION, inject: [MODULE_OPTIONS_TOKEN], useFactory: configure },
    {
      provide: Database,
      inject: [DataSource, CONFIGURATION],
      useFactory: async (dataSource: DataSource, options: Configuration): Promise<Database> => {
        await checkDatabase(dataSource);
        stopStrayQueries(dataSource);
        return new Database(dataSource, options);
      },
    },
    {
      provide: Idempotency,
      inject: [Database, CONFIGURATION],
      useFactory: (database: Database, options: Configuration) =>
        new Idempotency(database, options),
    },
    IdempotencyService,
    PurgeService,
  ],
  exports: [IdempotencyService, Idempotency, Database, CONFIGURATION],
})
export class IdempotencyModule
  extends ConfigurableModuleClass
  implements BeforeApplicationShutdown
{
  constructor(
    private readonly idempotency: Idempotency,
    config: ApplicationConfig,
    host: HttpAdapterHost,
    modules: ModulesContainer,
  ) {
    super();
    // Nest adds APP_INTERCEPTOR providers only once every module is made, so this comes first.
    config.addGlobalInterceptor(new AnswerInterceptor(host));
    putPairLast(modules);
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.idempotency.finish();
  }
}
