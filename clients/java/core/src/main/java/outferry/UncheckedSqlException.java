package outferry;

import java.sql.SQLException;

/** The database failed a statement on a plain JDBC connection. Roll the transaction back. */
public final class UncheckedSqlException extends RuntimeException {
  private static final long serialVersionUID = 1;

  UncheckedSqlException(SQLException cause) {
    super(cause.getMessage(), cause);
  }

  @Override
  public synchronized SQLException getCause() {
    return (SQLException) super.getCause();
  }
}
