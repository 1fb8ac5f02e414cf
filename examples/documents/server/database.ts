import pg from "pg";
import { requiredVariable } from "./environment";

export type Transaction = pg.PoolClient;

export const pool = new pg.Pool({ connectionString: requiredVariable("APP_DATABASE_URL") });

// Without a listener, an idle connection that Postgres closes would end the process.
pool.on("error", (error) => console.error(`Lost a database connection: ${error.message}`));

/** Commits everything that `work` does, or nothing. That includes the events that it publishes. */
export async function inTransaction<T>(work: (db: Transaction) => Promise<T>): Promise<T> {
  const db = await pool.connect();
  try {
    await db.query("begin");
    const result = await work(db);
    await db.query("commit");
    return result;
  } catch (error) {
    await db.query("rollback");
    throw error;
  } finally {
    db.release();
  }
}
