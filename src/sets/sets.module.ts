import { Global, Module } from '@nestjs/common';
import { Sets } from './sets.js';

@Global()
@Module({ providers: [Sets], exports: [Sets] })
export class SetsModule {}
