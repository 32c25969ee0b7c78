package outferry;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigInteger;
import java.util.UUID;
import java.util.regex.Pattern;

/** Refuses values that a database would change or reject. No error repeats the value. */
final class Checks {
  private static final Pattern VERSION = Pattern.compile("[1-9][0-9]{0,17}");

  private Checks() {}

  static byte[] utf8(String name, String value) {
    requireWholeCharacters(name, value);
    return value.getBytes(UTF_8);
  }

  /** Lets null pass. */
  static String text(String name, String value) {
    if (value != null) {
      if (value.indexOf('\0') >= 0) {
        throw new InvalidEventException("the " + name + " must be text without NUL characters");
      }
      requireWholeCharacters(name, value);
    }
    return value;
  }

  static String required(String name, String value) {
    if (value == null || value.isEmpty()) {
      throw new InvalidEventException("the " + name + " is missing");
    }
    return text(name, value);
  }

  /** Takes only types whose text is the same for equal values, as a key's or an id's must be. */
  static String identifier(String name, Object value) {
    if (value == null) {
      return null;
    }
    if (value instanceof CharSequence || value instanceof UUID || isWholeNumber(value)) {
      return text(name, value.toString());
    }
    throw new InvalidEventException(
        "the "
            + name
            + " must be a String, a whole number or a UUID, not "
            + value.getClass().getTypeName());
  }

  static boolean isWholeNumber(Object value) {
    return value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte
        || value instanceof BigInteger;
  }

  static boolean isVersion(String text) {
    return text != null && VERSION.matcher(text).matches();
  }

  static long version(String text) {
    if (!isVersion(text)) {
      throw new InvalidEventException("the version header must be a whole number, counting from 1");
    }
    return Long.parseLong(text);
  }

  private static void requireWholeCharacters(String name, String value) {
    for (int at = 0; at < value.length(); at++) {
      if (Character.isSurrogate(value.charAt(at))) {
        if (!Character.isSupplementaryCodePoint(value.codePointAt(at))) {
          throw new InvalidEventException("the " + name + " holds half of a surrogate pair");
        }
        at++;
      }
    }
  }
}
