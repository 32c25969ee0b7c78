package outferry.internal;

import java.sql.Connection;
import java.sql.SQLException;

/** The kinds of database. This class is no part of the client's API. */
public enum Dialect {
  POSTGRESQL,
  MYSQL,
  SQLITE;

  /** Asks the driver, which answers without a round trip. */
  public static Dialect of(Connection connection) throws SQLException {
    String product = connection.getMetaData().getDatabaseProductName();
    return switch (product) {
      case "PostgreSQL" -> POSTGRESQL;
      case "MySQL", "MariaDB" -> MYSQL;
      case "SQLite" -> SQLITE;
      default ->
          throw new UnsupportedOperationException(
              "outferry works with PostgreSQL, MySQL, MariaDB and SQLite, not with " + product);
    };
  }
}
