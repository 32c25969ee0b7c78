package outferry;

import java.sql.Statement;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import outferry.internal.Dialect;

/**
 * Writes events, and handles each of them once, in a transaction that the application owns.
 *
 * <p>Nothing here opens a connection, commits, or rolls back more than its own savepoint. Every
 * method throws {@link NotInTransactionException} outside a transaction, and flushes an ORM before
 * it writes. An outbox keeps no state, so it is as safe to share as its {@link Transaction}.
 */
public final class Outbox {
  /**
   * A message's effect, which must be made in the outbox's transaction and on the calling thread.
   */
  @FunctionalInterface
  public interface Handler<E extends Exception> {
    void run() throws E;
  }

  private static final AtomicLong SAVEPOINTS = new AtomicLong();

  private final Transaction transaction;
  private final Serializer serializer;
  private final TraceInjector traceInjector;

  Outbox(Transaction transaction, Serializer serializer, TraceInjector traceInjector) {
    this.transaction = transaction;
    this.serializer = serializer;
    this.traceInjector = traceInjector;
  }

  /** Writes the event and returns its id. */
  public String publish(Event event) {
    return publishBatch(List.of(event)).get(0);
  }

  /** Writes the events in order and returns their ids. If one is invalid, none is written. */
  public List<String> publishBatch(Iterable<Event> events) {
    // Before encoding, so that a payload shows the ids and versions that the flush gives entities.
    requireOpenAndFlush();
    List<Row> rows = new ArrayList<>();
    List<String> ids = new ArrayList<>();
    for (Event event : events) {
      Row row = new Row(event, serializer, traceInjector);
      rows.add(row);
      ids.add(row.id);
    }
    return run(
        connection -> {
          OutboxSql.write(connection, rows);
          return ids;
        });
  }

  /** Writes an event that is sent no earlier than the instant, and returns its id. */
  public String schedule(Event event, Instant at) {
    return scheduleWhen(event, dialect -> DueTime.at(dialect, at));
  }

  /**
   * Writes an event that is sent once the delay has passed, and returns its id. The delay counts
   * from this call, by the database's clock. A negative one counts as zero.
   */
  public String schedule(Event event, Duration delay) {
    return scheduleWhen(event, dialect -> DueTime.after(dialect, delay));
  }

  /**
   * Removes a scheduled event. True means that it is never sent, once this transaction commits.
   * False means that none waits under the id: it has entered the outbox, was cancelled, or never
   * existed.
   *
   * @param id a String, a whole number or a UUID
   */
  public boolean cancel(Object id) {
    requireOpenAndFlush();
    String text = Checks.required("id", Checks.identifier("id", id));
    return run(connection -> ScheduledSql.cancel(connection, text));
  }

  /** Returns true the first time only. A racing duplicate waits for this transaction to end. */
  public boolean inboxClaim(String consumer, String id) {
    requireOpenAndFlush();
    requireNames(consumer, id);
    return run(connection -> new InboxSql(connection, consumer).claim(id));
  }

  /**
   * Runs the handler unless the consumer has had this message. Acknowledge it only after the
   * commit. An exception from the handler undoes the claim and the handler's writes.
   */
  public <E extends Exception> Outcome handleOnce(
      String consumer, Message message, Handler<E> handler) throws E {
    requireOpenAndFlush();
    requireNames(consumer, message.id());
    return handle(
        message,
        handler,
        connection ->
            new InboxSql(connection, consumer).claim(message.id())
                ? Outcome.HANDLED
                : Outcome.DUPLICATE);
  }

  /**
   * Is {@link #handleOnce} with the version guard: the version header must be the key's next.
   *
   * @throws VersionGapException if an earlier version has yet to be handled
   */
  public <E extends Exception> Outcome handleVersioned(
      String consumer, Message message, Handler<E> handler) throws E {
    requireOpenAndFlush();
    requireNames(consumer, message.id());
    String key = Checks.required("key", message.key());
    long version = Checks.version(message.headers().get("version"));
    return handle(
        message,
        handler,
        connection -> {
          InboxSql inbox = new InboxSql(connection, consumer);
          if (!inbox.claim(message.id())) {
            return Outcome.DUPLICATE;
          }
          return switch (inbox.advance(key, version)) {
            case NEXT -> Outcome.HANDLED;
            case STALE -> Outcome.STALE;
            case GAP ->
                throw new VersionGapException(
                    "event "
                        + message.id()
                        + " comes after a version of its key that "
                        + consumer
                        + " has not handled");
          };
        });
  }

  /**
   * Records a message that was set aside as handled. If it has a key and a version, the key moves
   * up to that version, so later events pass the guard and any earlier ones become stale.
   */
  public void skip(String consumer, Message message) {
    requireOpenAndFlush();
    requireNames(consumer, message.id());
    String key = Checks.text("key", message.key());
    String version = message.headers().get("version");
    run(
        connection -> {
          InboxSql inbox = new InboxSql(connection, consumer);
          inbox.claim(message.id());
          if (key != null && !key.isEmpty() && Checks.isVersion(version)) {
            inbox.raise(key, Checks.version(version));
          }
          return null;
        });
  }

  private String scheduleWhen(Event event, Function<Dialect, DueTime> due) {
    requireOpenAndFlush();
    Row row = new Row(event, serializer, traceInjector);
    return run(
        connection -> {
          ScheduledSql.schedule(connection, row, due.apply(Dialect.of(connection)));
          return row.id;
        });
  }

  private <E extends Exception> Outcome handle(
      Message message, Handler<E> handler, Transaction.Work<Outcome> admit) throws E {
    String savepoint = "SAVEPOINT outferry_" + SAVEPOINTS.incrementAndGet();
    execute(savepoint);
    Outcome outcome = null;
    try {
      outcome = run(admit);
      if (outcome == Outcome.HANDLED) {
        Trace.continuing(message, handler);
        transaction.flush();
      }
      execute("RELEASE " + savepoint);
      return outcome;
    } catch (Throwable failure) {
      try {
        if (outcome == Outcome.HANDLED) {
          transaction.discard();
        }
        execute("ROLLBACK TO " + savepoint);
        execute("RELEASE " + savepoint);
      } catch (RuntimeException lost) {
        // The whole transaction is gone, and the first error says why.
        failure.addSuppressed(lost);
      }
      throw failure;
    }
  }

  private void requireOpenAndFlush() {
    transaction.requireOpen();
    transaction.flush();
  }

  private static void requireNames(String consumer, String id) {
    Checks.required("consumer", consumer);
    Checks.required("id", id);
  }

  private void execute(String sql) {
    run(
        connection -> {
          try (Statement statement = connection.createStatement()) {
            return statement.execute(sql);
          }
        });
  }

  /** Checks auto-commit itself, since a library can believe in a transaction that is not there. */
  private <T> T run(Transaction.Work<T> work) {
    return transaction.withConnection(
        connection -> {
          if (connection.getAutoCommit()) {
            throw new NotInTransactionException(
                "the transaction's connection commits each statement by itself; turn its"
                    + " auto-commit off");
          }
          return work.run(connection);
        });
  }
}
