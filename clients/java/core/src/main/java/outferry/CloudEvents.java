package outferry;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import outferry.internal.JsonReader;

/** Takes an event out of its CloudEvents form. */
final class CloudEvents {
  private CloudEvents() {}

  /** Reads either mode or neither, and requires an id. The prefix starts binary mode's headers. */
  static Message unwrap(Message sent, String prefix, boolean isPercentEncoded) {
    Message message = sent;
    if (sent.headers().containsKey(prefix + "specversion")) {
      message = binary(sent, prefix, isPercentEncoded);
    } else if (mediaType(sent.contentType()).equals("application/cloudevents+json")
        && sent.payload() != null) {
      message = structured(sent);
    }
    Checks.required("id", message.id());
    return message;
  }

  private static Message binary(Message sent, String prefix, boolean isPercentEncoded) {
    Map<String, String> attributes = new HashMap<>();
    sent.headers()
        .forEach(
            (name, value) -> {
              if (name.startsWith(prefix)) {
                attributes.put(
                    name.substring(prefix.length()),
                    isPercentEncoded ? percentDecoded(value) : value);
              }
            });
    return merge(
        sent,
        attributes,
        either(attributes.get("datacontenttype"), sent.contentType()),
        sent.payload());
  }

  private static Message structured(Message sent) {
    Map<String, String> members = JsonReader.members(sent.text());
    String data = members.remove("data");
    Map<String, String> attributes = new HashMap<>();
    members.forEach((name, value) -> attributes.put(name, JsonReader.text(value)));
    String contentType = attributes.get("datacontenttype");
    byte[] payload = null;
    if (data != null) {
      String text = isJson(contentType) ? data : JsonReader.text(data);
      payload = text == null ? null : text.getBytes(UTF_8);
    } else if (attributes.get("data_base64") != null) {
      try {
        payload = Base64.getDecoder().decode(attributes.get("data_base64"));
      } catch (IllegalArgumentException error) {
        throw new InvalidEventException("the CloudEvent's data_base64 is not Base64", error);
      }
    }
    return merge(sent, attributes, contentType, payload);
  }

  /** The record's own fields come first, since a payload may be a CloudEvent of the writer's. */
  private static Message merge(
      Message sent, Map<String, String> attributes, String contentType, byte[] payload) {
    Map<String, String> headers = new HashMap<>(sent.headers());
    for (String name : List.of("traceparent", "tracestate")) {
      headers.computeIfAbsent(name, attributes::get);
    }
    return new Message(
        either(sent.id(), attributes.get("id")),
        sent.topic(),
        either(sent.key(), attributes.get("partitionkey")),
        either(sent.type(), attributes.get("type")),
        contentType,
        headers,
        payload);
  }

  private static String percentDecoded(String value) {
    try {
      return URLDecoder.decode(value.replace("+", "%2B"), UTF_8);
    } catch (IllegalArgumentException error) {
      throw new InvalidEventException("a CloudEvents header is not percent-encoded", error);
    }
  }

  private static boolean isJson(String contentType) {
    String type = mediaType(contentType);
    return type.isEmpty() || type.endsWith("/json") || type.endsWith("+json");
  }

  private static String mediaType(String contentType) {
    return contentType == null ? "" : contentType.split(";", 2)[0].strip().toLowerCase(Locale.ROOT);
  }

  private static String either(String first, String second) {
    return first == null ? second : first;
  }
}
