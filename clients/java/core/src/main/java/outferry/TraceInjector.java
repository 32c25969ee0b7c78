package outferry;

import java.util.Map;

/** Adds the calling thread's trace context to an empty map of headers. Threads share it. */
@FunctionalInterface
public interface TraceInjector {
  void inject(Map<String, String> headers);
}
