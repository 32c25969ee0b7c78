import com.zaxxer.hikari.HikariDataSource;
import org.jooq.DSLContext;
import org.jooq.impl.DSL;
import org.jooq.tools.jdbc.JDBCUtils;
import outferry.Outbox;
import outferry.Outferry;
import outferry.Transaction;
import outferry.jooq.JooqTransaction;

final class Jooq extends Library {
  private final DSLContext outer;
  private DSLContext current;

  Jooq(String url) {
    var pool = new HikariDataSource();
    pool.setJdbcUrl(url);
    pool.setMaximumPoolSize(1);
    outer = DSL.using(pool, JDBCUtils.dialect(url));
    current = outer;
  }

  @Override
  void transaction(Runnable body) {
    outer.transaction(
        transaction -> {
          current = transaction.dsl();
          body.run();
        });
  }

  @Override
  void savepoint(Runnable body) {
    current.transaction(nested -> body.run());
  }

  @Override
  Outbox outbox(Outferry outferry) {
    return outferry.on(new JooqTransaction(current));
  }

  @Override
  <T> T withConnection(Transaction.Work<T> work) {
    return current.connectionResult(work::run);
  }
}
