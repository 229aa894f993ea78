import postgres from 'postgres';
import { onTestFinished } from 'vitest';
import { freshDatabase } from '../../support/database.ts';
import { startProxy } from '../../support/proxy.ts';

/** A real database with one account that holds 100, behind a proxy that can break. `sql` goes around the proxy. */
export async function bankDatabase() {
  const url = await freshDatabase();
  const sql = postgres(url, { max: 2, onnotice: () => {} });
  const proxy = await startProxy(url);
  onTestFinished(async () => {
    await proxy.stop();
    await sql.end({ timeout: 0 });
  });
  await sql`create table accounts (id text primary key, balance bigint not null check (balance >= 0))`;
  await sql`insert into accounts values ('acc_1', 100)`;
  const balance = async () => Number((await sql`select balance from accounts where id = 'acc_1'`)[0].balance);
  return { sql, proxy, url: proxy.url, balance };
}

export function credit(amount, id = 'acc_1') {
  const text = 'update accounts set balance = balance + $1 where id = $2 returning balance';
  return { text, values: [amount, id], expect_rows: 1 };
}

/** The message that commits, as the driver writes it. */
export const commitMessage = /commit\0/;
