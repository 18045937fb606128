import { DataSource } from 'typeorm';
import { fileURLToPath } from 'node:url';
import type { Settings } from '../config/settings.js';
import { after, until } from '../limits/deadline.js';
import { Connection } from './connection.js';
import { Database } from './database.js';

const files = (pattern: string): string[] => [
  fileURLToPath(new URL(pattern, import.meta.url)).replaceAll('\\', '/'),
];

export async function openDatabase(url: string, settings: Settings): Promise<Database> {
  const dataSource = new DataSource({
    type: 'postgres',
    url,
    applicationName: 'order-once',
    poolSize: settings.databasePoolSize,
    connectTimeoutMS: Math.max(settings.requestTimeoutMs, 2000),
    extra: { Client: Connection, pipeline: true, keepAlive: true, idleTimeoutMillis: 60_000 },
    entities: files('../*/*.entity.js'),
    migrations: files('../../migrations/*.js'),
    installExtensions: false,
  });
  try {
    if (!(await until(after(10_000), dataSource.initialize()))) throw new Error('no answer');
  } catch (cause) {
    const { message, code } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot connect to PostgreSQL (check DATABASE_URL): ${message || code}`);
  }
  const version = dataSource.driver.version ?? '';
  if (Number.parseInt(version) < 15) {
    throw new Error(`DATABASE_URL must name PostgreSQL 15 or later, not ${version}`);
  }
  return new Database(dataSource, settings);
}
