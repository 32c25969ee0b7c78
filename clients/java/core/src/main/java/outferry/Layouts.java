package outferry;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Where each sink puts an event's fields. */
final class Layouts {
  private Layouts() {}

  static Message kafka(String topic, String key, Map<?, ?> headers, byte[] value) {
    Map<String, String> rest = texts(headers);
    Message message =
        new Message(
            rest.remove("id"),
            topic,
            key,
            rest.remove("type"),
            rest.remove("content-type"),
            rest,
            value);
    return CloudEvents.unwrap(message, "ce_", false);
  }

  static Message rabbitmq(
      String routingKey,
      String messageId,
      String type,
      String contentType,
      Map<?, ?> headers,
      byte[] body) {
    Map<String, String> rest = texts(headers);
    Message message =
        new Message(messageId, routingKey, rest.remove("key"), type, contentType, rest, body);
    return CloudEvents.unwrap(message, "ce-", false);
  }

  static Message nats(String subject, Map<?, ?> headers, byte[] data) {
    Map<String, String> rest = texts(headers);
    rest.replaceAll((name, value) -> asUtf8(value));
    Message message =
        new Message(
            rest.remove("id"),
            subject,
            rest.remove("key"),
            rest.remove("type"),
            rest.remove("content-type"),
            rest,
            data);
    return CloudEvents.unwrap(message, "ce-", true);
  }

  static Message redis(String stream, Map<?, ?> fields) {
    Map<String, Object> named = new HashMap<>();
    fields.forEach((name, value) -> named.put(text(name), value));
    byte[] payload = bytes("payload", named.remove("payload"));
    Map<String, String> rest = texts(named);
    Message message =
        new Message(
            rest.remove("id"),
            stream,
            rest.remove("key"),
            rest.remove("type"),
            rest.remove("content_type"),
            rest,
            payload);
    return CloudEvents.unwrap(message, "ce_", false);
  }

  static Message webhook(Map<?, ?> headers, byte[] body) {
    Map<String, String> rest = new HashMap<>();
    texts(headers).forEach((name, value) -> rest.put(name.toLowerCase(Locale.ROOT), asUtf8(value)));
    // A handler that copies the headers into further events must not pass the login on.
    rest.remove("authorization");
    Message message =
        new Message(
            rest.remove("webhook-id"),
            rest.remove("topic"),
            rest.remove("key"),
            rest.remove("type"),
            rest.remove("content-type"),
            rest,
            body);
    return CloudEvents.unwrap(message, "ce-", true);
  }

  /** Refuses a value that a deserializer has already turned into something else. */
  static byte[] bytes(String name, Object value) {
    if (value == null || value instanceof byte[]) {
      return (byte[]) value;
    }
    if (value instanceof String text) {
      return text.getBytes(UTF_8);
    }
    throw new IllegalArgumentException(
        "read the record's "
            + name
            + " as a byte array or a String, not as a "
            + value.getClass().getTypeName());
  }

  static String text(Object value) {
    if (value instanceof List<?> values) {
      return values.isEmpty() ? null : text(values.get(0));
    }
    if (value instanceof byte[] bytes) {
      return new String(bytes, UTF_8);
    }
    return value == null ? null : value.toString();
  }

  private static Map<String, String> texts(Map<?, ?> headers) {
    Map<String, String> texts = new HashMap<>();
    if (headers != null) {
      headers.forEach((name, value) -> texts.put(text(name), text(value)));
    }
    texts.entrySet().removeIf(header -> header.getKey() == null || header.getValue() == null);
    return texts;
  }

  /** Java's servers read a header's bytes as Latin-1. Text that cannot be such UTF-8 is kept. */
  private static String asUtf8(String value) {
    String decoded = new String(value.getBytes(ISO_8859_1), UTF_8);
    return new String(decoded.getBytes(UTF_8), ISO_8859_1).equals(value) ? decoded : value;
  }
}
