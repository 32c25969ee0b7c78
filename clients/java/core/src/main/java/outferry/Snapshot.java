package outferry;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import outferry.internal.Dialect;

/**
 * Lets a statement on MariaDB wait for a racing transaction, and then see what that one committed.
 */
final class Snapshot {
  private static final Pattern MARIADB =
      Pattern.compile("(\\d+\\.\\d+)\\.(\\d+)(?:-\\d+)?-MariaDB");

  private Snapshot() {}

  /**
   * What to put before the statement. Under snapshot isolation, MariaDB would end the transaction.
   */
  static String latestRowsPrefix(Connection connection) throws SQLException {
    return Dialect.of(connection) == Dialect.MYSQL
            && hasSnapshotIsolation(connection.getMetaData().getDatabaseProductVersion())
        ? "SET STATEMENT innodb_snapshot_isolation = OFF FOR "
        : "";
  }

  /** Whether the server has the variable innodb_snapshot_isolation, by its series' first patch. */
  private static boolean hasSnapshotIsolation(String serverVersion) {
    Matcher version = MARIADB.matcher(serverVersion);
    if (!version.find()) {
      return false;
    }
    String series = version.group(1);
    int patch = Integer.parseInt(version.group(2));
    return switch (series) {
      case "10.6" -> patch >= 18;
      case "10.11" -> patch >= 8;
      case "11.0" -> patch >= 6;
      case "11.1" -> patch >= 5;
      case "11.2" -> patch >= 4;
      case "11.3" -> false;
      case "11.4" -> patch >= 2;
      case "11.5" -> patch >= 1;
      default -> !series.startsWith("10.");
    };
  }
}
