import { Injectable } from '@nestjs/common';
import { after, msUntil, sqlState, type Deadline } from '../nest/extension.js';

const DISK_FULL = '53100';
const REMEMBERED_MS = 5000;

/** Remembers that PostgreSQL had no room for a write, which no read-only probe would show. */
@Injectable()
export class DiskWatch {
  private fullUntil: Deadline = 0;

  note(failure: unknown): void {
    if (sqlState(failure) === DISK_FULL) this.fullUntil = after(REMEMBERED_MS);
  }

  get full(): boolean {
    return msUntil(this.fullUntil) > 0;
  }
}
