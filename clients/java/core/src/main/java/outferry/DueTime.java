package outferry;

import static java.time.ZoneOffset.UTC;
import static java.time.temporal.ChronoUnit.MICROS;
import static java.time.temporal.ChronoUnit.MILLIS;

import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.Locale;
import outferry.internal.Dialect;

/**
 * SQL for a due time that is rounded up to what the database stores, and its one parameter. The
 * parameter is text, because drivers convert a timestamp by the session's or the JVM's time zone.
 */
record DueTime(String sql, String value) {
  /** The last instant that all three databases can store. */
  private static final Instant LATEST = Instant.parse("9999-12-31T23:59:59.999Z");

  private static final Duration MAX_DELAY = Duration.ofDays(36_525);

  static DueTime at(Dialect dialect, Instant at) {
    if (at == null || at.isBefore(Instant.EPOCH) || at.isAfter(LATEST)) {
      throw new InvalidEventException("the due time must be in the years 1970 to 9999");
    }
    return switch (dialect) {
      case POSTGRESQL ->
          new DueTime(
              "CAST(CAST(? AS text) AS timestamptz)",
              format(at, MICROS, "uuuu-MM-dd'T'HH:mm:ss.SSSSSS'Z'"));
      case MYSQL -> new DueTime("?", format(at, MICROS, "uuuu-MM-dd HH:mm:ss.SSSSSS"));
      case SQLITE -> new DueTime("?", format(at, MILLIS, "uuuu-MM-dd'T'HH:mm:ss.SSS'Z'"));
    };
  }

  static DueTime after(Dialect dialect, Duration delay) {
    if (delay == null || delay.compareTo(MAX_DELAY) > 0) {
      throw new InvalidEventException("the delay must be a Duration of at most 100 years");
    }
    long nanoseconds = delay.isNegative() ? 0 : delay.toNanos();
    String microseconds = Long.toString((nanoseconds + 999) / 1000);
    // SQLite's clock drops the fraction of a millisecond, so one more makes up for it.
    long sqliteMilliseconds = (nanoseconds + 999_999) / 1_000_000 + 1;
    return switch (dialect) {
      // now() is the start of the transaction, which would shorten the delay.
      case POSTGRESQL ->
          new DueTime(
              "clock_timestamp() + CAST(CAST(? AS text) AS bigint) * interval '1 microsecond'",
              microseconds);
      case MYSQL ->
          new DueTime("UTC_TIMESTAMP(6) + INTERVAL CAST(? AS SIGNED) MICROSECOND", microseconds);
      case SQLITE ->
          new DueTime(
              "strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ?)",
              "+" + BigDecimal.valueOf(sqliteMilliseconds, 3).toPlainString() + " seconds");
    };
  }

  private static String format(Instant at, ChronoUnit unit, String pattern) {
    Instant roundedUp = at.plus(1, unit).minusNanos(1).truncatedTo(unit);
    return DateTimeFormatter.ofPattern(pattern, Locale.ROOT).withZone(UTC).format(roundedUp);
  }
}
