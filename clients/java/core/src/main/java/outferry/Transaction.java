package outferry;

import java.sql.Connection;
import java.sql.SQLException;

/**
 * Adapts a library's transaction. Implement it to use outferry with a library that has no adapter.
 *
 * <p>The application owns the transaction: an adapter never begins, commits or closes one. Every
 * method is called on the thread that called the {@link Outbox}.
 */
public interface Transaction {
  /** Statements to run on a borrowed connection. */
  @FunctionalInterface
  interface Work<T> {
    T run(Connection connection) throws SQLException;
  }

  /**
   * Is called first in every operation.
   *
   * @throws NotInTransactionException with the library's own remedy, unless a write made now would
   *     commit with the application's changes
   */
  void requireOpen();

  /** Lends the transaction's connection, and turns an SQLException into an unchecked exception. */
  <T> T withConnection(Work<T> work);

  /** Writes the changes that the library has deferred, which locks their rows. */
  default void flush() {}

  /** Forgets deferred changes and cached rows, because a failed handler is about to be undone. */
  default void discard() {}
}
