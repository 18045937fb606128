import getPort from 'get-port';
import { spawn } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The machine's PgBouncer in transaction mode, in front of every database of `directUrl`. */
export async function startPgBouncer(directUrl) {
  const url = new URL(directUrl);
  const port = await getPort();
  const folder = mkdtempSync(join(tmpdir(), 'order-once-pgbouncer-'));
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, 'users'), `"${url.username}" "${url.password}"\n`);
  writeFileSync(
    join(folder, 'ini'),
    `[databases]
* = host=127.0.0.1 port=${url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = ${join(folder, 'users')}
pool_mode = transaction
server_round_robin = 1
server_idle_timeout = 3
max_client_conn = 500
`,
  );
  const asUser = process.getuid() === 0 ? ['--user', 'nobody'] : [];
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const child = spawn('pgbouncer', [...asUser, join(folder, 'ini')], { env });
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (text) => String(text).includes('process up') && resolve());
    child.on('error', reject).on('exit', () => reject(new Error('PgBouncer did not start')));
  });
  url.port = String(port);
  const stop = () => {
    child.kill('SIGKILL');
    rmSync(folder, { recursive: true });
  };
  return { url: url.href, stop };
}
