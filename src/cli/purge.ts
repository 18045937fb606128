import { countExpiredKeys, purge } from '../purge/purge.js';
import { withDatabase, withTransaction } from './connect.js';
import { report, type Format } from './output.js';

export async function run(options: Format & { dryRun?: boolean }): Promise<void> {
  if (options.dryRun) {
    const deleted = await withTransaction(countExpiredKeys);
    return report(options, { deleted, dryRun: true }, `Expired keys to delete: ${deleted}`);
  }
  const deleted = await withDatabase((database) => purge(database));
  report(options, { deleted }, `Expired keys deleted: ${deleted}`);
}
