package outferry.testing;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import outferry.Message;
import outferry.internal.Dialect;
import outferry.internal.JsonReader;

/** Lists and clears the outbox of a test's database. It needs no relay and no test framework. */
public final class Events {
  private Events() {}

  /** Returns the events in the order of writing, with the connection's own uncommitted ones. */
  public static List<Message> published(Connection connection) throws SQLException {
    String sql =
        "SELECT e.id, e.topic, e.key, e.type, e.content_type, e.headers, e.payload FROM "
            + table(connection, "events")
            + " e ORDER BY e.seq";
    List<Message> events = new ArrayList<>();
    try (Statement statement = connection.createStatement();
        ResultSet row = statement.executeQuery(sql)) {
      while (row.next()) {
        events.add(
            new Message(
                row.getString("id"),
                row.getString("topic"),
                row.getString("key"),
                row.getString("type"),
                row.getString("content_type"),
                headers(row.getString("headers")),
                row.getBytes("payload")));
      }
    }
    return events;
  }

  /** Deletes every event, whether scheduled, pending or delivered. It does not commit. */
  public static void clear(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.executeUpdate("DELETE FROM " + table(connection, "events"));
      if (hasScheduledTable(connection)) {
        statement.executeUpdate("DELETE FROM " + table(connection, "scheduled"));
      }
    }
  }

  /** The schema of release 0.1.0 lacks the table. */
  private static boolean hasScheduledTable(Connection connection) throws SQLException {
    String sql =
        switch (Dialect.of(connection)) {
          case POSTGRESQL -> "SELECT 1 WHERE to_regclass('outferry.scheduled') IS NOT NULL";
          case MYSQL ->
              "SELECT 1 FROM information_schema.tables"
                  + " WHERE table_schema = database() AND table_name = 'outferry_scheduled'";
          case SQLITE -> "SELECT 1 FROM sqlite_master WHERE name = 'outferry_scheduled'";
        };
    try (Statement statement = connection.createStatement();
        ResultSet found = statement.executeQuery(sql)) {
      return found.next();
    }
  }

  private static String table(Connection connection, String name) throws SQLException {
    return (Dialect.of(connection) == Dialect.POSTGRESQL ? "outferry." : "outferry_") + name;
  }

  private static Map<String, String> headers(String json) {
    Map<String, String> headers = new HashMap<>();
    if (JsonReader.text(json) != null) {
      JsonReader.members(json)
          .forEach((name, value) -> headers.compute(name, (same, old) -> JsonReader.text(value)));
    }
    return headers;
  }
}
