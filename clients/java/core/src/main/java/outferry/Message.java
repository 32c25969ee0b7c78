package outferry;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.Map;
import java.util.Objects;

/**
 * A delivered event. The fields that the event or its broker lacks are null.
 *
 * <p>The {@code from} methods unwrap CloudEvents in both modes. They throw {@link
 * InvalidEventException} for a record that has no id or a malformed envelope. A header's name or
 * value in their maps may be a String, a byte array, or anything whose toString() is its text.
 *
 * @param headers the headers that no other field holds
 */
@SuppressWarnings("ArrayRecordComponent") // equals and hashCode read the payload's content
public record Message(
    String id,
    String topic,
    String key,
    String type,
    String contentType,
    Map<String, String> headers,
    byte[] payload) {

  public Message {
    headers = Map.copyOf(headers);
  }

  /** Makes a message of only what the inbox needs. */
  public static Message of(String id, String key, Map<String, String> headers) {
    return new Message(id, null, key, null, null, headers, null);
  }

  /** Reads a ConsumerRecord whose key and value are Strings or byte arrays. */
  public static Message fromKafka(Object record) {
    return LibraryRecords.kafka(record);
  }

  public static Message fromKafka(String topic, String key, Map<?, ?> headers, byte[] value) {
    return Layouts.kafka(topic, key, headers, value);
  }

  /** Reads the RabbitMQ client's Delivery or GetResponse, or Spring AMQP's Message. */
  public static Message fromRabbitmq(Object delivery) {
    return LibraryRecords.rabbitmq(delivery);
  }

  public static Message fromRabbitmq(
      String routingKey,
      String messageId,
      String type,
      String contentType,
      Map<?, ?> headers,
      byte[] body) {
    return Layouts.rabbitmq(routingKey, messageId, type, contentType, headers, body);
  }

  /** Reads the NATS client's Message. */
  public static Message fromNats(Object message) {
    return LibraryRecords.nats(message);
  }

  public static Message fromNats(String subject, Map<?, ?> headers, byte[] data) {
    return Layouts.nats(subject, headers, data);
  }

  /** Reads a stream entry's fields. Only byte arrays keep a binary payload intact. */
  public static Message fromRedis(String stream, Map<?, ?> fields) {
    return Layouts.redis(stream, fields);
  }

  /**
   * Reads a request, without verifying its signature. A header's value may be a list, and the
   * message has the names in lower case.
   */
  public static Message fromWebhook(Map<?, ?> headers, byte[] body) {
    return Layouts.webhook(headers, body);
  }

  /** Returns the payload as UTF-8 text, or null if there is none. */
  public String text() {
    return payload == null ? null : new String(payload, UTF_8);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Message that && Arrays.deepEquals(fields(), that.fields());
  }

  @Override
  public int hashCode() {
    return Objects.hashCode(id);
  }

  /** Leaves out the headers and the payload, which may hold secrets. */
  @Override
  public String toString() {
    return "Message[id=" + id + ", topic=" + topic + ", key=" + key + ", type=" + type + "]";
  }

  private Object[] fields() {
    return new Object[] {id, topic, key, type, contentType, headers, payload};
  }
}
