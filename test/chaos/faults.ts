import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/processes.js';
import { aroundCommit, passAll, type Judge, type Proxy, type Verdict } from '../support/proxy.js';
import type { Rig } from '../support/rig.js';

export interface Instance {
  process: Awaited<ReturnType<Rig['serve']>>;
  restart: () => Promise<void>;
  /** Between callers and the instance, and between the instance and PostgreSQL. */
  front: Proxy;
  back: Proxy;
}

type Sql = (text: string) => Promise<unknown>;

/** Each fault ends with the system able to recover. The first instance is never restarted, so that a leak would show. */
export function faultsOf(instances: Instance[], { postgres }: Rig, sql: Sql, random: () => number) {
  const anyInstance = (from = 0) =>
    instances[from + Math.floor(random() * (instances.length - from))];
  const between = (minMs: number, maxMs: number) => sleep(minMs + random() * (maxMs - minMs));

  const stop = (signal: NodeJS.Signals) => async () => {
    const instance = anyInstance(1);
    instance.process.child.kill(signal);
    await instance.process.exited;
    await instance.restart();
  };

  const stopPostgres = (signal: NodeJS.Signals) => async () => {
    const { pid } = postgres!.cluster.server()!;
    process.kill(pid, signal);
    await eventually(() => !postgres!.isAlive(), 60_000);
    await postgres!.ensureRunning();
  };

  const meddle = (side: 'front' | 'back', judge: Judge) => async () => {
    const proxy = anyInstance()[side];
    proxy.judge = judge;
    await between(300, 1500);
    proxy.judge = passAll;
  };

  const answers =
    (verdict: Verdict): Judge =>
    (_, direction) =>
      direction === 'down' ? verdict : 'pass';

  return {
    'kill an instance': stop('SIGKILL'),
    'stop an instance': stop('SIGTERM'),
    async 'freeze an instance'() {
      const { child } = anyInstance().process;
      child.kill('SIGSTOP');
      await between(1000, 7000);
      child.kill('SIGCONT');
    },
    'terminate the sessions': () =>
      sql(
        `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'order-once'`,
      ).catch(() => 'There is no primary just now.'),
    ...(postgres && {
      'crash PostgreSQL': stopPostgres('SIGQUIT'),
      'kill PostgreSQL': stopPostgres('SIGKILL'),
      'restart PostgreSQL': stopPostgres('SIGINT'),
    }),
    'cut the database connections': meddle('back', () => 'cut'),
    'silence the database connections': meddle('back', () => 'silence'),
    'cut before COMMIT': meddle('back', aroundCommit('before', 'cut')),
    'cut after COMMIT': meddle('back', aroundCommit('after', 'cut')),
    'silence before COMMIT': meddle('back', aroundCommit('before', 'silence')),
    'silence after COMMIT': meddle('back', aroundCommit('after', 'silence')),
    'cut the answers': meddle('front', answers('cut')),
    'silence the answers': meddle('front', answers('silence')),
  };
}
