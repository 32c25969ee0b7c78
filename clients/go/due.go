package outferry

import (
	"fmt"
	"time"
)

const maxDelay = 36525 * 24 * time.Hour

// latestDue is the last instant that all three databases can store.
var latestDue = time.Date(9999, time.December, 31, 23, 59, 59, 999_000_000, time.UTC)

// dueTime is SQL for a due time that is rounded up to what the database stores, and its one argument. The
// argument is text, because drivers convert a time.Time by the connection's time zone.
type dueTime struct{ sql, arg string }

func dueAt(dialect Dialect, at time.Time) (dueTime, error) {
	if at.Unix() < 0 || at.After(latestDue) {
		return dueTime{}, invalid("the due time must be in the years 1970 to 9999")
	}
	roundedUp := func(unit time.Duration) time.Time { return at.UTC().Add(unit - 1).Truncate(unit) }
	switch dialect {
	case PostgreSQL:
		return dueTime{"$1::text::timestamptz", roundedUp(time.Microsecond).Format(time.RFC3339Nano)}, nil
	case MySQL:
		return dueTime{"?", roundedUp(time.Microsecond).Format("2006-01-02 15:04:05.000000")}, nil
	}
	return dueTime{"?", roundedUp(time.Millisecond).Format("2006-01-02T15:04:05.000Z")}, nil
}

func dueAfter(dialect Dialect, delay time.Duration) (dueTime, error) {
	if delay > maxDelay {
		return dueTime{}, invalid("the delay must be at most 100 years")
	}
	roundedUp := func(unit time.Duration) int64 { return int64((max(delay, 0) + unit - 1) / unit) }
	microseconds := fmt.Sprint(roundedUp(time.Microsecond))
	switch dialect {
	case PostgreSQL:
		// now() is the start of the transaction, which would shorten the delay.
		return dueTime{"clock_timestamp() + $1::text::bigint * interval '1 microsecond'", microseconds}, nil
	case MySQL:
		return dueTime{"UTC_TIMESTAMP(6) + INTERVAL CAST(? AS SIGNED) MICROSECOND", microseconds}, nil
	}
	// SQLite's clock drops the fraction of a millisecond, so one more makes up for it.
	milliseconds := roundedUp(time.Millisecond) + 1
	modifier := fmt.Sprintf("+%d.%03d seconds", milliseconds/1000, milliseconds%1000)
	return dueTime{"strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ?)", modifier}, nil
}
