import { rmSync } from 'node:fs';

export default async function tearDown() {
  const { folder, postgres, pooler } = globalThis.testRun;
  pooler?.stop();
  await postgres.release();
  rmSync(folder, { recursive: true, force: true });
}
