import { setTimeout as sleep } from 'node:timers/promises';
import { signal, type Cluster, type Node } from './cluster.js';

/** Each waits for a whole cluster before it strikes. A failover ends once another node leads. */
export function clusterFaultsOf(
  cluster: Cluster,
  sql: (text: string) => Promise<unknown>,
  random: () => number,
) {
  const between = (minMs: number, maxMs: number) => minMs + random() * (maxMs - minMs);

  /** Keeps the leader's log from its standbys, and ends every wait for them in this way. */
  async function strandCommits(leader: Node, how: 'cancel' | 'terminate') {
    const senders = leader.processes('walsender');
    signal(senders, 'SIGSTOP');
    for (const endAt = Date.now() + between(1000, 2000); Date.now() < endAt; await sleep(50)) {
      await sql(
        `SELECT pg_${how}_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`,
      ).catch(() => undefined);
    }
    return senders;
  }

  async function killLeader(leader: Node) {
    leader.kill();
    await cluster.led(leader);
    leader.start();
  }

  const interrupt = (how: 'cancel' | 'terminate') => async () =>
    signal(await strandCommits((await cluster.healed()).leader, how), 'SIGCONT');

  const interruptAndKill = (how: 'cancel' | 'terminate') => async () => {
    const { leader } = await cluster.healed();
    await strandCommits(leader, how);
    await killLeader(leader);
  };

  const faults = {
    'cancel the commits': interrupt('cancel'),
    'terminate the commits': interrupt('terminate'),
    async 'stop the standby'() {
      const { standby } = await cluster.healed();
      await standby.stop();
      await sleep(between(300, 1500));
      standby.start();
    },
    async 'freeze the standbys'() {
      const pids = (await cluster.healed()).all.flatMap((node) => node.processes());
      signal(pids, 'SIGSTOP');
      await sleep(between(500, 3000));
      signal(pids, 'SIGCONT');
    },
  };

  const failovers = {
    'kill the leader': async () => killLeader((await cluster.healed()).leader),
    'cancel the commits, and kill the leader': interruptAndKill('cancel'),
    'terminate the commits, and kill the leader': interruptAndKill('terminate'),
    async 'switch over'() {
      for (let done = false; !done;) {
        const { leader, standby } = await cluster.healed();
        const body = JSON.stringify({ leader: leader.name, candidate: standby.name });
        done = (await fetch(`${leader.api}/switchover`, { method: 'POST', body })).ok;
      }
    },
  };
  return { faults, failovers };
}
