import { Module, type DynamicModule } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Settings } from '../config/settings.js';
import { Database } from './database.js';

/** Hands Nest the database that `serve` has opened and checked. Nest closes it at shutdown. */
@Module({})
export class DatabaseModule {
  static forRoot(database: Database, settings: Settings): DynamicModule {
    const { dataSource } = database;
    return {
      module: DatabaseModule,
      global: true,
      imports: [
        TypeOrmModule.forRootAsync({
          useFactory: () => dataSource.options,
          dataSourceFactory: () => Promise.resolve(dataSource),
        }),
      ],
      providers: [
        { provide: Database, useFactory: () => database },
        { provide: Settings, useValue: settings },
      ],
      exports: [Database, Settings],
    };
  }
}
