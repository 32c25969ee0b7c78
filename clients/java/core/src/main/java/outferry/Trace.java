package outferry;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Chooses an event's trace context. */
final class Trace {
  private static final String PARENT = "traceparent";
  private static final ThreadLocal<Message> HANDLED = new ThreadLocal<>();

  private Trace() {}

  /** Runs the handler, whose events then continue the message's trace. */
  static <E extends Exception> void continuing(Message message, Outbox.Handler<E> handler)
      throws E {
    Message outer = HANDLED.get();
    HANDLED.set(message);
    try {
      handler.run();
    } finally {
      HANDLED.set(outer);
    }
  }

  /** The event's own trace comes first, then the injector's, then that of the handled message. */
  static Map<String, String> addTo(Map<String, String> headers, TraceInjector injector) {
    if (headers.containsKey(PARENT)) {
      return headers;
    }
    Map<String, String> traced = new LinkedHashMap<>();
    injector.inject(traced);
    Message handled = HANDLED.get();
    if (handled != null && !traced.containsKey(PARENT)) {
      for (String name : List.of(PARENT, "tracestate")) {
        String value = handled.headers().get(name);
        if (value != null && !value.isEmpty()) {
          traced.put(name, value);
        }
      }
    }
    traced.putAll(headers);
    return traced;
  }
}
