import java.sql.Connection;
import java.sql.SQLException;
import outferry.Outbox;
import outferry.Outferry;
import outferry.Transaction;

/** A database library, as its users call it. A subclass has a constructor that takes a JDBC URL. */
abstract class Library {
  /** Commits unless the body throws. */
  abstract void transaction(Runnable body) throws SQLException;

  /** The outbox of the current transaction, or else of the last one. */
  abstract Outbox outbox(Outferry outferry);

  abstract <T> T withConnection(Transaction.Work<T> work) throws SQLException;

  void sql(String text) throws SQLException {
    withConnection(connection -> execute(connection, text));
  }

  void change(String state) throws SQLException {
    sql("UPDATE aggregates SET state = '" + state + "' WHERE id = 1");
  }

  void savepoint(Runnable body) throws SQLException {
    jdbcSavepoint(body);
  }

  final void jdbcSavepoint(Runnable body) throws SQLException {
    var savepoint = withConnection(Connection::setSavepoint);
    try {
      body.run();
    } catch (RuntimeException error) {
      withConnection(
          connection -> {
            connection.rollback(savepoint);
            return null;
          });
      throw error;
    }
  }

  private static boolean execute(Connection connection, String text) throws SQLException {
    try (var statement = connection.createStatement()) {
      return statement.execute(text);
    }
  }
}
