import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import outferry.Event;
import outferry.InvalidEventException;
import outferry.Message;
import outferry.Outferry;
import outferry.testing.Events;

/** Runs on the database that JDBC_URL names, and commits nothing. */
final class ValuesTest {
  record Order(UUID id, BigDecimal total, BigInteger count, OffsetDateTime at) {}

  private static final UUID ID = new UUID(1, 2);
  private Connection connection;

  @BeforeEach
  void begin() throws SQLException {
    connection = DriverManager.getConnection(System.getenv("JDBC_URL"));
    connection.setAutoCommit(false);
  }

  @AfterEach
  void rollBack() throws SQLException {
    connection.rollback();
    connection.close();
  }

  private Message stored(Outferry outferry, Event event) throws SQLException {
    Events.clear(connection);
    outferry.on(connection).publish(event);
    return Events.published(connection).get(0);
  }

  @Test
  void ordinaryValuesKeepEveryDigit() throws SQLException {
    var at = OffsetDateTime.parse("2030-01-02T03:04:00.000000006+05:30");
    var order =
        new Order(ID, new BigDecimal("0.100000000000000000010"), BigInteger.TWO.pow(70), at);
    Message message =
        stored(
            new Outferry(),
            Event.of("t", Long.MAX_VALUE, order).withId(ID).withHeader("a", "\"é\n"));
    String json =
        "{'id':'%s','total':0.100000000000000000010,'count':1180591620717411303424,'at':'%s'}"
            .formatted(ID, at);
    assertEquals(json.replace('\'', '"'), message.text());
    assertEquals(
        List.of(ID.toString(), "9223372036854775807", Map.of("a", "\"é\n")),
        List.of(message.id(), message.key(), message.headers()));
  }

  @Test
  void aValueThatWouldBeLostIsRefused() throws SQLException {
    var outbox = new Outferry().on(connection);
    List<Object> cycle = new ArrayList<>();
    cycle.add(cycle);
    for (Object payload : List.of(Double.NaN, List.of(new Object()), Map.of(1, 1, "1", 2), cycle)) {
      assertThrows(InvalidEventException.class, () -> outbox.publish(Event.of("t", "k", payload)));
    }
    assertThrows(InvalidEventException.class, () -> outbox.publish(Event.of("t", 1.0, null)));
    assertEquals(List.of(), Events.published(connection));
  }

  @Test
  void theApplicationsSerializerIsUsed() throws SQLException {
    var outferry = new Outferry().withSerializer(payload -> ("<" + payload + ">").getBytes(UTF_8));
    assertEquals("<1>", stored(outferry, Event.of("t", 7, 1)).text());
    assertEquals("text", stored(outferry, Event.of("t", 7, "text")).text());
  }

  @Test
  void aRecordNeedsAnIdAndAWholeEnvelope() {
    assertThrows(InvalidEventException.class, () -> Message.fromKafka("t", "k", Map.of(), null));
    var envelope = Map.of("Content-Type", "application/cloudevents+json");
    for (String body :
        List.of(
            "",
            "[]",
            "{\"id\": \"a\"",
            "{\"id\": \"a\"} 1",
            "{\"id\": \"a\", \"data_base64\": \"!\"}",
            "{\"a\":" + "[".repeat(100_000))) {
      assertThrows(
          InvalidEventException.class, () -> Message.fromWebhook(envelope, body.getBytes(UTF_8)));
    }
    byte[] body = "{\"id\": \"a\", \"data\": {\"n\":  1.10}}".getBytes(UTF_8);
    assertEquals("{\"n\":  1.10}", Message.fromWebhook(envelope, body).text().strip());
  }
}
