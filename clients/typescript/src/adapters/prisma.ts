import { type Adapter, type Dialect, notInTransaction, type Parameter, refusing, type Row } from "../adapter.js";

/** What Prisma gives to the function of `$transaction()`. */
export interface PrismaTransaction {
  /** The client itself has this. */
  $connect?: never;
  $queryRawUnsafe: unknown;
}

interface Prisma {
  _activeProvider: string;
  $connect?: unknown;
  $queryRawUnsafe(sql: string, ...values: Parameter[]): Promise<Row[]>;
  $executeRawUnsafe(sql: string, ...values: Parameter[]): Promise<number>;
  /** On a transaction, this makes a savepoint. Older versions of Prisma lack it there. */
  $transaction?<T>(body: (inner: Prisma) => Promise<T>): Promise<T>;
}

const ADVICE = "with Prisma, pass the tx of prisma.$transaction(async (tx) => ...), and await the call within its timeout";
const refuseClosed = refusing(["P2028"], ADVICE);

const DIALECTS: Partial<Record<string, Dialect>> = { postgresql: "postgresql", postgres: "postgresql", mysql: "mysql", sqlite: "sqlite" };

// Prisma nests a transaction only in the innermost one, and a handler may go on using the outer one.
const nested = new WeakMap<Prisma, Prisma>();

function innermost(prisma: Prisma): Prisma {
  const inner = nested.get(prisma);
  return inner ? innermost(inner) : prisma;
}

function adapterOf(prisma: Prisma, dialect: Dialect): Adapter {
  const query = (sql: string, values: Parameter[]) => prisma.$queryRawUnsafe(sql, ...values).catch(refuseClosed);

  // A deadlock ends the transaction behind Prisma's back. MariaDB can say so, and MySQL skips the comment.
  async function askMariadb(): Promise<void> {
    const [row] = await query("SELECT 1 /*M! AND @@in_transaction */ AS open", []);
    if (Number(Object.values(row)[0]) === 0) throw notInTransaction(ADVICE);
  }

  const adapter: Adapter = {
    dialect,
    requireTransaction() {
      if (prisma.$connect) throw notInTransaction(ADVICE);
      return dialect === "mysql" ? askMariadb() : undefined;
    },
    query,
    execute: (sql, values) => prisma.$executeRawUnsafe(sql, ...values).catch(refuseClosed),
  };
  // Prisma prepares every raw statement, and MySQL cannot prepare a SAVEPOINT.
  if (dialect === "mysql" && prisma.$transaction) {
    adapter.savepoint = (body) => {
      const outer = innermost(prisma) as Required<Prisma>;
      return outer.$transaction((inner) => {
        nested.set(outer, inner);
        return body(adapterOf(inner, dialect), inner).finally(() => nested.delete(outer));
      });
    };
  }
  return adapter;
}

export function prismaAdapter(candidate: object): Adapter | undefined {
  const prisma = candidate as Partial<Prisma>;
  const dialect = typeof prisma.$queryRawUnsafe === "function" ? DIALECTS[prisma._activeProvider ?? ""] : undefined;
  return dialect && adapterOf(prisma as Prisma, dialect);
}
