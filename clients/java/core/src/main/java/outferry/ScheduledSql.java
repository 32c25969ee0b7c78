package outferry;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import outferry.internal.Dialect;

/** The statements that schedule events and cancel them. */
final class ScheduledSql {
  private static final String CALL = "VALUES (outferry.schedule(%s, " + Row.ARGUMENTS + "))";
  private static final String INSERT =
      "INSERT INTO outferry_scheduled (due_at, "
          + Row.COLUMNS
          + ") VALUES (%s, "
          + Row.PLACEHOLDERS
          + ")";

  private ScheduledSql() {}

  static void schedule(Connection connection, Row row, DueTime due) throws SQLException {
    if (row.serialize) {
      throw new InvalidEventException(
          "a scheduled event cannot have serialize; it joins its key's order when it is due");
    }
    String sql = Dialect.of(connection) == Dialect.POSTGRESQL ? CALL : INSERT;
    try (PreparedStatement statement = connection.prepareStatement(sql.formatted(due.sql()))) {
      statement.setString(1, due.value());
      row.bind(statement, 2);
      statement.execute();
    }
  }

  static boolean cancel(Connection connection, String id) throws SQLException {
    boolean isPostgres = Dialect.of(connection) == Dialect.POSTGRESQL;
    String sql =
        isPostgres
            ? "SELECT outferry.cancel(CAST(? AS text))"
            : Snapshot.latestRowsPrefix(connection) + "DELETE FROM outferry_scheduled WHERE id = ?";
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setString(1, id);
      if (!isPostgres) {
        return statement.executeUpdate() > 0;
      }
      try (ResultSet answer = statement.executeQuery()) {
        return answer.next() && answer.getBoolean(1);
      }
    }
  }
}
