import { Global, Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import { Settings } from '../config/settings.js';
import { DiskWatch } from '../telemetry/disk-watch.js';
import { Database } from './database.js';
import { dataSourceOptions } from './open-database.js';

@Global()
@Module({
  imports: [
    TypeOrmModule.forRootAsync({
      inject: [Settings],
      useFactory: (settings: Settings) => ({ ...dataSourceOptions(settings), retryAttempts: 0 }),
    }),
  ],
  providers: [
    {
      provide: Database,
      inject: [DataSource, Settings, DiskWatch],
      useFactory: (dataSource: DataSource, settings: Settings, disk: DiskWatch) =>
        Database.of(dataSource, settings.requestTimeoutMs, (cause) => disk.note(cause)),
    },
  ],
  exports: [Database],
})
export class DatabaseModule {}
