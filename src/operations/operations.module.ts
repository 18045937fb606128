import { Global, Module } from '@nestjs/common';
import { AttemptLog } from './attempt-log.js';
import { OperationsController } from './operations.controller.js';

@Global()
@Module({ controllers: [OperationsController], providers: [AttemptLog], exports: [AttemptLog] })
export class OperationsModule {}
