package outferry

import (
	"cmp"
	"context"
	"time"
)

// ScheduleAt writes an event that is sent no earlier than the instant, and returns its id. The instant must be
// in the years 1970 to 9999, which the zero [time.Time] is not.
func ScheduleAt(ctx context.Context, tx Tx, event Event, at time.Time) (string, error) {
	return Publisher{}.ScheduleAt(ctx, tx, event, at)
}

// ScheduleAfter writes an event that is sent once the delay has passed, and returns its id. The delay counts
// from this call, by the database's clock. A negative one counts as zero.
func ScheduleAfter(ctx context.Context, tx Tx, event Event, delay time.Duration) (string, error) {
	return Publisher{}.ScheduleAfter(ctx, tx, event, delay)
}

// ScheduleAt is the function [ScheduleAt] with this publisher's settings.
func (p Publisher) ScheduleAt(ctx context.Context, tx Tx, event Event, at time.Time) (string, error) {
	return p.schedule(ctx, tx, event, func(dialect Dialect) (dueTime, error) { return dueAt(dialect, at) })
}

// ScheduleAfter is the function [ScheduleAfter] with this publisher's settings.
func (p Publisher) ScheduleAfter(ctx context.Context, tx Tx, event Event, delay time.Duration) (string, error) {
	return p.schedule(ctx, tx, event, func(dialect Dialect) (dueTime, error) { return dueAfter(dialect, delay) })
}

func (p Publisher) schedule(ctx context.Context, tx Tx, event Event, when func(Dialect) (dueTime, error)) (string, error) {
	s, err := open(ctx, tx)
	if err != nil {
		return "", err
	}
	if event.Serialize {
		return "", invalid("a scheduled event cannot have Serialize; it joins its key's order when it is due")
	}
	due, dueErr := when(s.dialect)
	row, rowErr := p.encode(ctx, s.dialect, event)
	if err := cmp.Or(dueErr, rowErr); err != nil {
		return "", err
	}
	sql := "INSERT INTO outferry_scheduled (due_at, " + columns + ") VALUES (" + due.sql + ", " + placeholders + ")"
	if s.dialect == PostgreSQL {
		sql = "SELECT outferry.schedule(" + due.sql + ", " + numberedArguments(1) + ")"
	}
	if err := s.run(ctx, sql, append([]any{due.arg}, row.args[:columnCount]...)...); err != nil {
		return "", err
	}
	return row.id, nil
}

// Cancel removes a scheduled event. True means that it is never sent, once this transaction commits. False
// means that no event waits under the id: it has entered the outbox, was cancelled, or was never scheduled.
// The id is anything that [Event.ID] takes.
func Cancel(ctx context.Context, tx Tx, id any) (bool, error) {
	s, err := open(ctx, tx)
	if err != nil {
		return false, err
	}
	text, _, err := identifier("id", id)
	if err = cmp.Or(err, checkRequired("id", text)); err != nil {
		return false, err
	}
	if s.dialect == PostgreSQL {
		var wasWaiting bool
		err = s.read(ctx, &wasWaiting, "SELECT outferry.cancel($1::text)", text)
		return err == nil && wasWaiting, err
	}
	deleted, err := s.Exec(ctx, s.latestRowsPrefix(ctx)+"DELETE FROM outferry_scheduled WHERE id = ?", text)
	return err == nil && deleted > 0, err
}
