package outferry;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * An event to write. Each {@code with} method returns a copy, and publishing checks the fields.
 *
 * @param key a String, a whole number, a UUID, or null for no key and no order
 * @param payload a byte array or a String to send as it is, null for none, or a value to serialize
 * @param id a String, a whole number, a UUID, or null for a random UUID
 * @param contentType null for application/json, or application/octet-stream with a byte array
 * @param serialize whether to lock the key until the transaction ends
 */
public record Event(
    String topic,
    Object key,
    Object payload,
    String type,
    Map<String, String> headers,
    Object id,
    String contentType,
    boolean serialize) {

  public Event {
    headers =
        headers == null || headers.isEmpty()
            ? Map.of()
            : Collections.unmodifiableMap(new LinkedHashMap<>(headers));
  }

  public static Event of(String topic, Object key, Object payload) {
    return new Event(topic, key, payload, null, Map.of(), null, null, false);
  }

  public Event withType(String type) {
    return new Event(topic, key, payload, type, headers, id, contentType, serialize);
  }

  public Event withHeader(String name, String value) {
    Map<String, String> more = new LinkedHashMap<>(headers);
    more.put(name, value);
    return new Event(topic, key, payload, type, more, id, contentType, serialize);
  }

  public Event withId(Object id) {
    return new Event(topic, key, payload, type, headers, id, contentType, serialize);
  }

  public Event withContentType(String contentType) {
    return new Event(topic, key, payload, type, headers, id, contentType, serialize);
  }

  /**
   * Sets the version header, for consumers' version guards.
   *
   * @throws InvalidEventException unless the version counts from 1 and has at most 18 digits
   */
  public Event withVersion(long version) {
    return withHeader("version", Long.toString(Checks.version(Long.toString(version))));
  }

  public Event withSerialize(boolean serialize) {
    return new Event(topic, key, payload, type, headers, id, contentType, serialize);
  }
}
