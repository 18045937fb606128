// test/system runs the same on Express and Fastify, with packages from the registry.
import { moduleSuite } from './support/module-suite.js';
import { buildApp } from './support/packed-app.js';

moduleSuite(() => buildApp('module'), { ADAPTER: 'Node', UPLOADS: '@nestjs/platform-node' });
