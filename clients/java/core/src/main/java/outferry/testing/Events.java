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
            + table(connection)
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

  /** Deletes every event, delivered or not. It does not commit. */
  public static void clear(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.executeUpdate("DELETE FROM " + table(connection));
    }
  }

  private static String table(Connection connection) throws SQLException {
    return Dialect.of(connection) == Dialect.POSTGRESQL ? "outferry.events" : "outferry_events";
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
