package outferry.jooq;

import java.sql.Connection;
import java.sql.SQLException;
import org.jooq.Configuration;
import org.jooq.ConnectionProvider;
import org.jooq.DSLContext;
import org.jooq.exception.DataAccessException;
import outferry.NotInTransactionException;
import outferry.Transaction;

/** The transaction that jOOQ passes to a lambda. Database errors are DataAccessExceptions. */
public final class JooqTransaction implements Transaction {
  private final Configuration configuration;

  public JooqTransaction(Configuration configuration) {
    this.configuration = configuration;
  }

  public JooqTransaction(DSLContext context) {
    this(context.configuration());
  }

  @Override
  public void requireOpen() {
    // A transaction keeps its connection between statements, while a pool takes it back.
    // Auto-commit
    // alone would not show the difference, since a pool may have it off.
    Connection released = withConnection(connection -> connection);
    try {
      if (released.isClosed() || released.getAutoCommit()) {
        throw new NotInTransactionException(
            "this jOOQ configuration is not a transaction's; inside dsl.transaction(trx -> ...),"
                + " pass trx and not the outer dsl. If Spring runs the transaction, use the"
                + " starter's Outbox bean");
      }
    } catch (SQLException error) {
      throw translated(error);
    }
  }

  @Override
  public <T> T withConnection(Work<T> work) {
    // DSLContext.connectionResult would wrap outferry's own exceptions too.
    ConnectionProvider provider = configuration.connectionProvider();
    Connection connection = provider.acquire();
    if (connection == null) {
      throw new NotInTransactionException("this jOOQ configuration has no JDBC connection");
    }
    try {
      return work.run(connection);
    } catch (SQLException error) {
      throw translated(error);
    } finally {
      provider.release(connection);
    }
  }

  private static DataAccessException translated(SQLException error) {
    return new DataAccessException(error.getMessage(), error);
  }
}
