package outferry;

import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Map;
import java.util.UUID;

/** An event that has been checked and encoded, as the parameters of its statement. */
final class Row {
  /** The columns that {@link #bind} fills, on MySQL and SQLite. */
  static final String COLUMNS = "topic, `key`, payload, type, headers, id, content_type";

  static final String PLACEHOLDERS = "?, ?, ?, ?, ?, ?, ?";

  /** The same values, as arguments of PostgreSQL's functions. */
  static final String ARGUMENTS = "?, ?, CAST(? AS bytea), ?, CAST(? AS jsonb), ?, ?";

  final String id;
  final boolean serialize;
  private final String topic;
  private final String key;
  private final byte[] payload;
  private final String type;
  private final String headers;
  private final String contentType;

  Row(Event event, Serializer serializer, TraceInjector traceInjector) {
    id =
        event.id() == null
            ? UUID.randomUUID().toString()
            : Checks.required("id", Checks.identifier("id", event.id()));
    serialize = event.serialize();
    topic = Checks.required("topic", event.topic());
    key = Checks.identifier("key", event.key());
    payload = encode(event.payload(), serializer);
    type = Checks.text("type", event.type());
    headers = encode(Trace.addTo(event.headers(), traceInjector));
    if (event.contentType() != null && !event.contentType().isEmpty()) {
      contentType = Checks.text("content type", event.contentType());
    } else {
      contentType =
          event.payload() instanceof byte[] ? "application/octet-stream" : "application/json";
    }
  }

  /** Binds seven parameters from the index on, and returns the index after them. */
  int bind(PreparedStatement statement, int index) throws SQLException {
    statement.setString(index++, topic);
    statement.setString(index++, key);
    statement.setBytes(index++, payload);
    statement.setString(index++, type);
    statement.setString(index++, headers);
    statement.setString(index++, id);
    statement.setString(index++, contentType);
    return index;
  }

  /** Counts a character as one byte, which is close enough to size a statement. */
  long approximateBytes() {
    long bytes = payload == null ? 0 : payload.length;
    for (String text : new String[] {topic, key, type, headers, id, contentType}) {
      bytes += text == null ? 0 : text.length();
    }
    return bytes;
  }

  private static byte[] encode(Object payload, Serializer serializer) {
    if (payload == null || payload instanceof byte[]) {
      return (byte[]) payload;
    }
    if (payload instanceof CharSequence text) {
      return Checks.utf8("payload", text.toString());
    }
    byte[] encoded;
    try {
      encoded = serializer.serialize(payload);
    } catch (InvalidEventException refusal) {
      throw refusal;
    } catch (Exception error) {
      throw new InvalidEventException(
          "the serializer failed on a " + payload.getClass().getTypeName(), error);
    }
    if (encoded == null) {
      throw new InvalidEventException(
          "the serializer gave null for a " + payload.getClass().getTypeName());
    }
    return encoded;
  }

  private static String encode(Map<String, String> headers) {
    headers.forEach(
        (name, value) -> {
          if (Checks.text("header name", name) == null
              || Checks.text("header " + name, value) == null) {
            throw new InvalidEventException(
                "the header " + name + " needs both a name and a value");
          }
        });
    return headers.isEmpty() ? null : JsonWriter.write(headers);
  }
}
