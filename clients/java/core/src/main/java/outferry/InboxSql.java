package outferry;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import outferry.internal.Dialect;

/** The statements that claim ids and count versions, for one consumer on a borrowed connection. */
final class InboxSql {
  enum Verdict {
    NEXT,
    STALE,
    GAP
  }

  private static final String CLAIM = "INSERT INTO outferry_inbox (consumer, id) VALUES (?, ?) ";
  private static final String ADD_KEY =
      "INSERT INTO outferry_inbox_versions (consumer, `key`, version) VALUES (?, ?, 0) ";
  private static final String OF_KEY = " WHERE consumer = ? AND `key` = ?";

  private final Connection connection;
  private final String consumer;
  private final Dialect dialect;
  private final String prefix;

  InboxSql(Connection connection, String consumer) throws SQLException {
    this.connection = connection;
    this.consumer = consumer;
    dialect = Dialect.of(connection);
    prefix = Snapshot.latestRowsPrefix(connection);
  }

  boolean claim(String id) throws SQLException {
    return switch (dialect) {
      case POSTGRESQL ->
          select(Boolean.class, "SELECT outferry.inbox_claim(?, CAST(? AS text))", consumer, id);
      case MYSQL ->
          update(CLAIM + "ON DUPLICATE KEY UPDATE duplicates = duplicates + 1", consumer, id) == 1;
      case SQLITE -> update(CLAIM + "ON CONFLICT DO NOTHING", consumer, id) == 1;
    };
  }

  /** Moves the key to the version only if that is its next. */
  Verdict advance(String key, long version) throws SQLException {
    if (dialect == Dialect.POSTGRESQL) {
      return select(
              String.class,
              "SELECT upper(outferry.inbox_version(?, ?, ?) COLLATE \"C\")",
              consumer,
              key,
              version)
          .transform(Verdict::valueOf);
    }
    long last = lockVersion(key);
    if (version != last + 1) {
      return version <= last ? Verdict.STALE : Verdict.GAP;
    }
    setVersion(key, version);
    return Verdict.NEXT;
  }

  /** Moves the key to the version unless it is already past it. */
  void raise(String key, long version) throws SQLException {
    if (dialect == Dialect.POSTGRESQL) {
      update(
          "INSERT INTO outferry.inbox_versions AS v (consumer, key, version) VALUES (?, ?, ?) ON"
              + " CONFLICT (consumer, key) DO UPDATE SET version = greatest(v.version,"
              + " excluded.version)",
          consumer,
          key,
          version);
    } else if (lockVersion(key) < version) {
      setVersion(key, version);
    }
  }

  private long lockVersion(String key) throws SQLException {
    boolean isMysql = dialect == Dialect.MYSQL;
    update(
        ADD_KEY
            + (isMysql ? "ON DUPLICATE KEY UPDATE version = version" : "ON CONFLICT DO NOTHING"),
        consumer,
        key);
    // Without the lock, MySQL would read from the transaction's snapshot.
    String lock = isMysql ? " FOR UPDATE" : "";
    return select(
        Long.class, "SELECT version FROM outferry_inbox_versions" + OF_KEY + lock, consumer, key);
  }

  private void setVersion(String key, long version) throws SQLException {
    update("UPDATE outferry_inbox_versions SET version = ?" + OF_KEY, version, consumer, key);
  }

  private int update(String sql, Object... parameters) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(prefix + sql)) {
      execute(statement, parameters);
      return statement.getUpdateCount();
    }
  }

  private <T> T select(Class<T> type, String sql, Object... parameters) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(prefix + sql)) {
      execute(statement, parameters);
      try (ResultSet rows = statement.getResultSet()) {
        rows.next();
        return rows.getObject(1, type);
      }
    }
  }

  private static void execute(PreparedStatement statement, Object[] parameters)
      throws SQLException {
    for (int index = 0; index < parameters.length; index++) {
      statement.setObject(index + 1, parameters[index]);
    }
    statement.execute();
  }
}
