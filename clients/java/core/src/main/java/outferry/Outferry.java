package outferry;

import java.sql.Connection;
import java.util.Objects;

/** The client's settings. It is immutable, so one instance can serve a whole application. */
public final class Outferry {
  private final Serializer serializer;
  private final TraceInjector traceInjector;

  /** Writes payloads with the built-in JSON encoder. */
  public Outferry() {
    this(payload -> Checks.utf8("payload", JsonWriter.write(payload)), headers -> {});
  }

  private Outferry(Serializer serializer, TraceInjector traceInjector) {
    this.serializer = Objects.requireNonNull(serializer, "serializer");
    this.traceInjector = Objects.requireNonNull(traceInjector, "traceInjector");
  }

  /** Returns a copy that encodes payloads with, for example, {@code mapper::writeValueAsBytes}. */
  public Outferry withSerializer(Serializer serializer) {
    return new Outferry(serializer, traceInjector);
  }

  /** Returns a copy that adds the injector's trace to each event that has no traceparent. */
  public Outferry withTraceInjector(TraceInjector traceInjector) {
    return new Outferry(serializer, traceInjector);
  }

  /** Returns the outbox of a JDBC connection, whose auto-commit must be off when it is used. */
  public Outbox on(Connection connection) {
    return on(new JdbcTransaction(Objects.requireNonNull(connection, "connection")));
  }

  /** Returns the outbox of a library's transaction. */
  public Outbox on(Transaction transaction) {
    return new Outbox(
        Objects.requireNonNull(transaction, "transaction"), serializer, traceInjector);
  }
}
