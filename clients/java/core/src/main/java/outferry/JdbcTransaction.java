package outferry;

import java.sql.Connection;
import java.sql.SQLException;

/** A connection with auto-commit off, which JDBC keeps in a transaction at all times. */
record JdbcTransaction(Connection connection) implements Transaction {
  @Override
  public void requireOpen() {
    if (withConnection(each -> each.isClosed() || each.getAutoCommit())) {
      throw new NotInTransactionException(
          "the connection is not in a transaction; pass the open connection that holds your"
              + " changes, and call setAutoCommit(false) before you make them");
    }
  }

  @Override
  public <T> T withConnection(Work<T> work) {
    try {
      return work.run(connection);
    } catch (SQLException error) {
      throw new UncheckedSqlException(error);
    }
  }
}
