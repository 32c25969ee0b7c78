package outferry;

import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.Map;

/** Reads the brokers' record classes by their methods' names, so that none is a dependency. */
final class LibraryRecords {
  private LibraryRecords() {}

  static Message kafka(Object record) {
    Map<Object, Object> headers = new HashMap<>();
    for (Object header : (Iterable<?>) get(record, "headers")) {
      headers.put(get(header, "key"), get(header, "value"));
    }
    String key = Layouts.text(Layouts.bytes("key", get(record, "key")));
    return Layouts.kafka(
        (String) get(record, "topic"), key, headers, Layouts.bytes("value", get(record, "value")));
  }

  static Message rabbitmq(Object delivery) {
    Object properties = get(delivery, "getProperties", "getProps", "getMessageProperties");
    Object routingKey =
        find(delivery, "getEnvelope") == null
            ? get(properties, "getReceivedRoutingKey")
            : get(get(delivery, "getEnvelope"), "getRoutingKey");
    return Layouts.rabbitmq(
        (String) routingKey,
        (String) get(properties, "getMessageId"),
        (String) get(properties, "getType"),
        (String) get(properties, "getContentType"),
        (Map<?, ?>) get(properties, "getHeaders"),
        (byte[]) get(delivery, "getBody"));
  }

  static Message nats(Object message) {
    Map<Object, Object> headers = new HashMap<>();
    Object sent = get(message, "getHeaders");
    if (sent != null) {
      for (Object each : (Iterable<?>) get(sent, "entrySet")) {
        Map.Entry<?, ?> header = (Map.Entry<?, ?>) each;
        headers.put(header.getKey(), header.getValue());
      }
    }
    return Layouts.nats(
        (String) get(message, "getSubject"), headers, (byte[]) get(message, "getData"));
  }

  /** Calls the first of the methods that the object has. */
  private static Object get(Object object, String... names) {
    for (String name : names) {
      Method method = find(object, name);
      if (method != null) {
        // A public method of a class that is not public needs this.
        method.trySetAccessible();
        try {
          return method.invoke(object);
        } catch (ReflectiveOperationException error) {
          throw new IllegalArgumentException("cannot call " + method, error);
        }
      }
    }
    throw new IllegalArgumentException(
        object.getClass().getTypeName()
            + " is not that broker's record, since it has no "
            + names[0]
            + "(); pass the record, or its parts to the method of the same name");
  }

  private static Method find(Object object, String name) {
    try {
      return object.getClass().getMethod(name);
    } catch (NoSuchMethodException absent) {
      return null;
    }
  }
}
