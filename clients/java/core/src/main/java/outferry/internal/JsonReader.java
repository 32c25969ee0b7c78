package outferry.internal;

import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import outferry.InvalidEventException;

/**
 * Splits a JSON object into its members. Their values stay as they were written and are not
 * validated, so a payload keeps every byte. This class is no part of the client's API.
 */
public final class JsonReader {
  private final String json;
  private int at;

  private JsonReader(String json) {
    this.json = json;
  }

  /** Returns the JSON text of each member, by name. */
  public static Map<String, String> members(String json) {
    return new JsonReader(json).object();
  }

  /** Returns a member's string unescaped, null for null or no member, and any other as written. */
  public static String text(String value) {
    if (value == null || value.equals("null")) {
      return null;
    }
    return value.startsWith("\"") ? new JsonReader(value).string() : value;
  }

  private Map<String, String> object() {
    Map<String, String> members = new LinkedHashMap<>();
    expect('{');
    if (!accept('}')) {
      do {
        String name = string();
        expect(':');
        members.put(name, value());
      } while (accept(','));
      expect('}');
    }
    if (!json.substring(at).isBlank()) {
      throw malformed();
    }
    return members;
  }

  private String value() {
    int start = at;
    int depth = 0;
    while (depth > 0 || (peek() != ',' && peek() != '}')) {
      if (peek() == '"') {
        string();
      } else {
        switch (next()) {
          case '{', '[' -> depth++;
          case '}', ']' -> depth--;
          default -> {}
        }
      }
    }
    String value = json.substring(start, at).strip();
    if (value.isEmpty() || depth < 0) {
      throw malformed();
    }
    return value;
  }

  private String string() {
    expect('"');
    StringBuilder text = new StringBuilder();
    for (char character = next(); character != '"'; character = next()) {
      text.append(character == '\\' ? escaped() : character);
    }
    return text.toString();
  }

  private char escaped() {
    char letter = next();
    return switch (letter) {
      case '"', '\\', '/' -> letter;
      case 'b' -> '\b';
      case 'f' -> '\f';
      case 'n' -> '\n';
      case 'r' -> '\r';
      case 't' -> '\t';
      case 'u' -> (char) (hexDigit() << 12 | hexDigit() << 8 | hexDigit() << 4 | hexDigit());
      default -> throw malformed();
    };
  }

  private int hexDigit() {
    if (!HexFormat.isHexDigit(peek())) {
      throw malformed();
    }
    return HexFormat.fromHexDigit(next());
  }

  private void expect(char wanted) {
    if (!accept(wanted)) {
      throw malformed();
    }
  }

  private boolean accept(char wanted) {
    while (Character.isWhitespace(peek())) {
      at++;
    }
    if (peek() != wanted) {
      return false;
    }
    at++;
    return true;
  }

  private char next() {
    char character = peek();
    at++;
    return character;
  }

  private char peek() {
    if (at == json.length()) {
      throw malformed();
    }
    return json.charAt(at);
  }

  private InvalidEventException malformed() {
    return new InvalidEventException(
        "expected a JSON object, but it is malformed at character " + at);
  }
}
