// Jest loads this file without resolving `.js` imports to their TypeScript sources. tsx does.
import { register } from 'tsx/esm/api';

export default async function run() {
  const unregister = register();
  const { setUp } = await import('./global-setup.ts');
  globalThis.tearDown = await setUp();
  await unregister();
}
