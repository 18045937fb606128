// @Transactional() of two libraries. Each books a second invoice, and then one that it rolls back.
import type { INestApplication } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Invoice } from './invoice.js';
import type { Row } from './ledger.service.js';

type Act = (row: (note?: string) => Row) => Promise<void>;

export const libraries = {} as Record<'transactional' | 'cls', Act>;

// By a name that is not known when this compiles, since only some installations have them.
const load = (name: string) => import(name).then((loaded) => ({ ...loaded.default, ...loaded }));

function act(Transactional: () => MethodDecorator, insert: (row: Row) => Promise<unknown>): Act {
  class Books {
    @Transactional()
    async book(row: Row) {
      await insert(row);
      if (row.note === 'undone') throw new Error('undone');
    }
  }
  return async (row) => {
    await new Books().book(row());
    await new Books().book(row('undone')).catch(() => undefined);
  };
}

/** Gives the modules that the app must import, and what to do once it is made. */
export async function loadLibraries() {
  const transactional = await load('typeorm-transactional');
  transactional.initializeTransactionalContext({ storageDriver: 'ASYNC_LOCAL_STORAGE' });
  const { ClsModule } = await load('nestjs-cls');
  const cls = await load('@nestjs-cls/transactional');
  const { TransactionalAdapterTypeOrm } = await load('@nestjs-cls/transactional-adapter-typeorm');
  const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
  return {
    imports: [ClsModule.forRoot({ plugins: [new cls.ClsPluginTransactional({ adapter })] })],
    attach(app: INestApplication) {
      const dataSource: DataSource = transactional.addTransactionalDataSource(app.get(DataSource));
      const [invoices, host] = [dataSource.getRepository(Invoice), app.get(cls.TransactionHost)];
      libraries.transactional = act(transactional.Transactional, (row) => invoices.insert(row));
      libraries.cls = act(cls.Transactional, (row) => host.tx.insert(Invoice, row));
    },
  };
}
