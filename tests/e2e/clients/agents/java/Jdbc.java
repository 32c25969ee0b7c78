import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import outferry.Outbox;
import outferry.Outferry;
import outferry.Transaction;

final class Jdbc extends Library {
  private final Connection connection;

  Jdbc(String url) throws SQLException {
    connection = DriverManager.getConnection(url);
  }

  @Override
  void transaction(Runnable body) throws SQLException {
    connection.setAutoCommit(false);
    try {
      body.run();
      connection.commit();
    } finally {
      connection.rollback();
      connection.setAutoCommit(true);
    }
  }

  @Override
  Outbox outbox(Outferry outferry) {
    return outferry.on(connection);
  }

  @Override
  <T> T withConnection(Transaction.Work<T> work) throws SQLException {
    return work.run(connection);
  }
}
