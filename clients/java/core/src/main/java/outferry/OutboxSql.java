package outferry;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import outferry.internal.Dialect;

/** The statements that write events. */
final class OutboxSql {
  private static final int MAX_ROWS = 100;
  private static final int MAX_BYTES = 1 << 20;

  private static final String CALL = "(outferry.publish(" + Row.ARGUMENTS + ", ?))";
  private static final String PUBLISH_ONE = "VALUES " + CALL;
  private static final String ROW = "(" + Row.PLACEHOLDERS + ")";
  private static final String INSERT_ONE =
      "INSERT INTO outferry_events (" + Row.COLUMNS + ") VALUES " + ROW;

  private OutboxSql() {}

  static void write(Connection connection, List<Row> rows) throws SQLException {
    Dialect dialect = Dialect.of(connection);
    if (dialect == Dialect.MYSQL && rows.stream().anyMatch(row -> row.serialize)) {
      throw new InvalidEventException(
          "MySQL has no lock for serialize; lock or update the aggregate's row first");
    }
    int start = 0;
    while (start < rows.size()) {
      int end = endOfChunk(rows, start);
      writeChunk(connection, dialect == Dialect.POSTGRESQL, rows.subList(start, end));
      start = end;
    }
  }

  private static int endOfChunk(List<Row> rows, int start) {
    long bytes = rows.get(start).approximateBytes();
    int end = start + 1;
    for (; end < rows.size() && end - start < MAX_ROWS; end++) {
      bytes += rows.get(end).approximateBytes();
      if (bytes > MAX_BYTES) {
        break;
      }
    }
    return end;
  }

  private static void writeChunk(Connection connection, boolean isPostgres, List<Row> rows)
      throws SQLException {
    String sql = isPostgres ? PUBLISH_ONE : INSERT_ONE;
    if (rows.size() > 1) {
      sql += (", " + (isPostgres ? CALL : ROW)).repeat(rows.size() - 1);
    }
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      int index = 1;
      for (Row row : rows) {
        index = row.bind(statement, index);
        if (isPostgres) {
          statement.setBoolean(index++, row.serialize);
        }
      }
      statement.execute();
    }
  }
}
