import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import outferry.Event;
import outferry.Outferry;

/**
 * {@code Publish URL COUNT} writes COUNT events with raw SQL and COUNT with the client, and prints
 * both times. They take turns, so that a slow spell of the machine falls on both, in one
 * transaction, so that no commit hides the call.
 */
public final class Publish {
  private static final int TURN = 100;
  private static final String PAYLOAD = "{\"note\": \"" + "x".repeat(256) + "\"}";

  private Publish() {}

  public static void main(String[] arguments) throws SQLException {
    var outferry = new Outferry();
    long raw = 0;
    long client = 0;
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      connection.setAutoCommit(false);
      for (int left = Integer.parseInt(arguments[1]); left > 0; left -= TURN) {
        long started = System.nanoTime();
        for (int number = 0; number < Math.min(TURN, left); number++) {
          writeRaw(connection, "key-" + number);
        }
        long between = System.nanoTime();
        for (int number = 0; number < Math.min(TURN, left); number++) {
          outferry
              .on(connection)
              .publish(Event.of("orders", "key-" + number, PAYLOAD).withType("made"));
        }
        raw += between - started;
        client += System.nanoTime() - between;
      }
      connection.commit();
    }
    System.out.println(raw / 1e9 + " " + client / 1e9);
  }

  private static void writeRaw(Connection connection, String key) throws SQLException {
    try (var call = connection.prepareStatement("SELECT outferry.publish(?, ?, ?, type => ?)")) {
      call.setString(1, "orders");
      call.setString(2, key);
      call.setString(3, PAYLOAD);
      call.setString(4, "made");
      call.execute();
    }
  }
}
