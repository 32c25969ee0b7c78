import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.Callable;
import outferry.Event;
import outferry.Message;
import outferry.Outbox;
import outferry.Outferry;
import outferry.testing.Events;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * Runs the shared cases' steps through the Java client: one JSON command a line in, one reply out.
 * Frameworks run a transaction as a method, so the steps after BEGIN are read from inside one.
 */
public final class Agent {
  private static final class Rollback extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private static final JsonMapper JSON = new JsonMapper();

  private final Scanner input = new Scanner(System.in, UTF_8);
  private final PrintStream output = new PrintStream(System.out, true, UTF_8);
  private Library library;
  private Outferry outferry = new Outferry();

  /** Takes the name of a subclass of Library, and the database's address. */
  public static void main(String[] arguments) throws Exception {
    var agent = new Agent();
    // Frameworks log to standard output, which carries the replies.
    System.setOut(System.err);
    var constructor =
        Class.forName(arguments[0].split("\\+", 2)[0])
            .asSubclass(Library.class)
            .getDeclaredConstructor(String.class);
    String url = JSON.readTree(arguments[1]).get("jdbc").asString();
    agent.library =
        constructor.newInstance(
            arguments[0].endsWith("+connector-j")
                ? url.replace("jdbc:mariadb", "jdbc:mysql")
                : url);
    agent.serve();
  }

  private void serve() {
    while (input.hasNextLine()) {
      JsonNode step = JSON.readTree(input.nextLine());
      answer(
          () ->
              switch (step.path("sql").asString("")) {
                case "BEGIN" -> begin();
                case "ROLLBACK" -> null;
                default -> perform(step);
              });
    }
  }

  private Object begin() throws SQLException {
    try {
      library.transaction(this::serveTransaction);
      return null;
    } catch (Rollback asked) {
      return null;
    }
  }

  private void serveTransaction() {
    answer(() -> null);
    while (true) {
      JsonNode step = JSON.readTree(input.nextLine());
      switch (step.path("sql").asString("")) {
        case "COMMIT" -> {
          return;
        }
        case "ROLLBACK" -> throw new Rollback();
        default -> answer(() -> perform(step));
      }
    }
  }

  private void answer(Callable<Object> work) {
    Map<String, Object> reply = new HashMap<>();
    try {
      reply.put("result", work.call());
    } catch (Exception error) {
      String name = error.getClass().getName();
      reply.put(
          "error",
          name.matches("outferry.(Not|Invalid|Version).*")
              ? name.replaceAll("outferry.|Exception", "")
              : "other");
      reply.put("message", error + " " + error.getCause());
    }
    output.println(JSON.writeValueAsString(reply));
  }

  private void performAll(JsonNode steps) {
    try {
      for (JsonNode step : steps) {
        perform(step);
      }
    } catch (SQLException error) {
      throw new IllegalStateException(error);
    }
  }

  private Object perform(JsonNode step) throws SQLException {
    Outbox outbox = library.outbox(outferry);
    String consumer = text(step, "consumer");
    if (step.has("publish")) {
      return outbox.publish(event(step.get("publish")));
    } else if (step.has("batch")) {
      return outbox.publishBatch(step.get("batch").valueStream().map(Agent::event).toList());
    } else if (step.has("at")) {
      return outbox.schedule(event(step.get("schedule")), Instant.EPOCH.plus(span(step.get("at"))));
    } else if (step.has("after")) {
      return outbox.schedule(event(step.get("schedule")), span(step.get("after")));
    } else if (step.has("unschedule")) {
      return outbox.cancel(text(step, "unschedule"));
    } else if (step.has("clear")) {
      library.withConnection(
          connection -> {
            Events.clear(connection);
            return null;
          });
    } else if (step.has("claim")) {
      return outbox.inboxClaim(consumer, text(step, "claim"));
    } else if (step.has("handle")) {
      Message message = message(step.get("handle"));
      Outbox.Handler<RuntimeException> handler = () -> performAll(step.get("handler"));
      var outcome =
          step.has("versioned")
              ? outbox.handleVersioned(consumer, message, handler)
              : outbox.handleOnce(consumer, message, handler);
      return outcome.name().toLowerCase(Locale.ROOT);
    } else if (step.has("sql")) {
      library.sql(text(step, "sql"));
    } else if (step.has("skip")) {
      outbox.skip(consumer, message(step.get("skip")));
    } else if (step.has("inject")) {
      outferry = outferry.withTraceInjector(headers -> headers.putAll(map(step, "inject")));
    } else if (step.has("savepoint")) {
      library.savepoint(() -> performAll(step.get("savepoint")));
    } else if (step.has("change")) {
      library.change(text(step, "change"));
      performAll(step.get("then"));
    } else {
      throw new IllegalStateException(text(step, "throw"));
    }
    return null;
  }

  private static Event event(JsonNode fields) {
    Object payload =
        fields.has("payload_hex")
            ? HexFormat.of().parseHex(text(fields, "payload_hex"))
            : text(fields, "payload");
    var event =
        new Event(
            text(fields, "topic"),
            text(fields, "key"),
            payload,
            text(fields, "type"),
            map(fields, "headers"),
            text(fields, "id"),
            text(fields, "content_type"),
            fields.has("serialize"));
    return fields.has("version") ? event.withVersion(fields.get("version").asLong()) : event;
  }

  private static Duration span(JsonNode pair) {
    return Duration.ofSeconds(pair.get(0).asLong(), pair.get(1).asLong());
  }

  private static Message message(JsonNode fields) {
    return Message.of(text(fields, "id"), text(fields, "key"), map(fields, "headers"));
  }

  private static String text(JsonNode fields, String name) {
    return fields.hasNonNull(name) ? fields.get(name).asString() : null;
  }

  private static Map<String, String> map(JsonNode fields, String name) {
    return fields.has(name)
        ? JSON.convertValue(fields.get(name), new TypeReference<Map<String, String>>() {})
        : Map.of();
  }
}
