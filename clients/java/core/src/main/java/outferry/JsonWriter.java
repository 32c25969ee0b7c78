package outferry;

import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/** The built-in JSON encoder. It refuses a value that it cannot write without loss. */
final class JsonWriter {
  private static final int MAX_DEPTH = 200;

  private final StringBuilder out = new StringBuilder();

  private JsonWriter() {}

  static String write(Object value) {
    JsonWriter writer = new JsonWriter();
    writer.value(value, 0);
    return writer.out.toString();
  }

  private void value(Object value, int depth) {
    if (depth > MAX_DEPTH) {
      throw refusal("contains itself, or is nested more than " + MAX_DEPTH + " deep");
    }
    if (value == null
        || value instanceof Boolean
        || value instanceof BigDecimal
        || Checks.isWholeNumber(value)) {
      out.append(value);
    } else if (value instanceof Double || value instanceof Float) {
      if (!Double.isFinite(((Number) value).doubleValue())) {
        throw refusal("holds NaN or an infinity");
      }
      out.append(value);
    } else if (value instanceof Optional<?> optional) {
      value(optional.orElse(null), depth + 1);
    } else if (value instanceof Map<?, ?> map) {
      object(map, depth);
    } else if (value instanceof Record) {
      object(components(value), depth);
    } else if (value instanceof Collection<?> items) {
      array(items, depth);
    } else if (value instanceof byte[] bytes) {
      string(Base64.getEncoder().encodeToString(bytes));
    } else if (value.getClass().isArray()) {
      array(elements(value), depth);
    } else {
      string(asText(value));
    }
  }

  private void object(Map<?, ?> map, int depth) {
    Map<String, Object> members = new LinkedHashMap<>();
    map.forEach(
        (key, value) ->
            members.put(Checks.isWholeNumber(key) ? key.toString() : asText(key), value));
    if (members.size() < map.size()) {
      throw refusal("holds a map with two keys that have the same text");
    }
    out.append('{');
    String separator = "";
    for (Map.Entry<String, Object> member : members.entrySet()) {
      out.append(separator);
      string(member.getKey());
      out.append(':');
      value(member.getValue(), depth + 1);
      separator = ",";
    }
    out.append('}');
  }

  private void array(Collection<?> items, int depth) {
    out.append('[');
    String separator = "";
    for (Object item : items) {
      out.append(separator);
      value(item, depth + 1);
      separator = ",";
    }
    out.append(']');
  }

  private void string(String text) {
    out.append('"');
    for (int at = 0; at < text.length(); at++) {
      char character = text.charAt(at);
      if (character == '"' || character == '\\') {
        out.append('\\').append(character);
      } else if (character < ' ') {
        out.append("\\u").append(HexFormat.of().toHexDigits(character));
      } else {
        out.append(character);
      }
    }
    out.append('"');
  }

  private static String asText(Object value) {
    if (value instanceof CharSequence
        || value instanceof Character
        || value instanceof UUID
        || value instanceof Instant
        || value instanceof LocalDate
        || value instanceof Duration) {
      return value.toString();
    }
    if (value instanceof Enum<?> constant) {
      return constant.name();
    }
    // The toString() of these drops zero seconds, which RFC 3339 requires.
    if (value instanceof OffsetDateTime time) {
      return DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(time);
    }
    if (value instanceof ZonedDateTime time) {
      return DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(time);
    }
    if (value instanceof LocalDateTime time) {
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
    }
    if (value instanceof LocalTime time) {
      return DateTimeFormatter.ISO_LOCAL_TIME.format(time);
    }
    throw refusal(
        value == null
            ? "holds a map with a null key"
            : "holds a " + value.getClass().getTypeName());
  }

  private static Map<String, Object> components(Object record) {
    Map<String, Object> values = new LinkedHashMap<>();
    for (RecordComponent component : record.getClass().getRecordComponents()) {
      Method accessor = component.getAccessor();
      accessor.trySetAccessible();
      try {
        values.put(component.getName(), accessor.invoke(record));
      } catch (ReflectiveOperationException error) {
        throw new InvalidEventException("the payload's " + accessor + " cannot be read", error);
      }
    }
    return values;
  }

  private static List<Object> elements(Object array) {
    List<Object> items = new ArrayList<>();
    for (int index = 0; index < Array.getLength(array); index++) {
      items.add(Array.get(array, index));
    }
    return items;
  }

  private static InvalidEventException refusal(String reason) {
    return new InvalidEventException(
        "the payload "
            + reason
            + "; encode it yourself, or set a serializer with Outferry.withSerializer");
  }
}
