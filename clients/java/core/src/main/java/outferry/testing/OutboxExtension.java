package outferry.testing;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import outferry.Message;

/** Empties the outbox before each JUnit test, and lists the events that the test has committed. */
public final class OutboxExtension implements BeforeEachCallback {
  /** Opens a connection that is not the test's own, as {@code dataSource::getConnection} does. */
  @FunctionalInterface
  public interface Connections {
    Connection open() throws SQLException;
  }

  private final Connections connections;

  public OutboxExtension(Connections connections) {
    this.connections = connections;
  }

  @Override
  public void beforeEach(ExtensionContext context) throws SQLException {
    clear();
  }

  /** Returns the committed events in the order of writing. */
  public List<Message> published() throws SQLException {
    try (Connection connection = connections.open()) {
      return Events.published(connection);
    }
  }

  /** Deletes every event, and commits. */
  public void clear() throws SQLException {
    try (Connection connection = connections.open()) {
      Events.clear(connection);
      if (!connection.getAutoCommit()) {
        connection.commit();
      }
    }
  }
}
