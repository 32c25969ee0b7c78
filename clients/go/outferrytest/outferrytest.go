// Package outferrytest lists and clears the events that a test has published. No relay is needed.
//
// Every function ends the test if the database fails. Tests that run in parallel need a database each.
package outferrytest

import (
	"context"
	"database/sql"
	"encoding/json"
	"testing"

	"outferry.invalid/outferry"
)

// Outbox reads the events that have been committed to a test's database.
type Outbox struct {
	t       testing.TB
	db      *sql.DB
	dialect outferry.Dialect
}

// New clears the database's events, now and when the test ends. Keep db open until then.
func New(t testing.TB, db *sql.DB, dialect outferry.Dialect) Outbox {
	t.Helper()
	outbox := Outbox{t, db, dialect}
	outbox.Clear()
	t.Cleanup(outbox.Clear)
	return outbox
}

// Published lists the committed events in the order in which they were written.
func (o Outbox) Published() (events []outferry.Message) {
	o.t.Helper()
	o.transact(func(tx outferry.Tx) { events = Published(o.t, tx) })
	return events
}

// Clear deletes the committed events.
func (o Outbox) Clear() {
	o.t.Helper()
	o.transact(func(tx outferry.Tx) { Clear(o.t, tx) })
}

func (o Outbox) transact(work func(outferry.Tx)) {
	o.t.Helper()
	tx, err := o.db.Begin()
	check(o.t, err)
	defer tx.Rollback()
	work(outferry.SQL(tx, o.dialect))
	check(o.t, tx.Commit())
}

// Published lists the events that the transaction sees, for a test that rolls everything back.
func Published(t testing.TB, tx outferry.Tx) []outferry.Message {
	t.Helper()
	query := `SELECT id, topic, coalesce(e.key, ''), coalesce(type, ''), coalesce(content_type, ''), payload,
		coalesce(headers, '{}') FROM ` + eventsTable(t, tx) + " e ORDER BY seq"
	var events []outferry.Message
	check(t, tx.Query(context.Background(), func(row outferry.Row) error {
		var event outferry.Message
		var headers []byte
		err := row.Scan(&event.ID, &event.Topic, &event.Key, &event.Type, &event.ContentType, &event.Payload, &headers)
		if err == nil {
			err = json.Unmarshal(headers, &event.Headers)
		}
		events = append(events, event)
		return err
	}, query))
	return events
}

// Clear deletes every event in the transaction.
func Clear(t testing.TB, tx outferry.Tx) {
	t.Helper()
	_, err := tx.Exec(context.Background(), "DELETE FROM "+eventsTable(t, tx))
	check(t, err)
}

func eventsTable(t testing.TB, tx outferry.Tx) string {
	t.Helper()
	dialect, err := tx.Dialect()
	check(t, err)
	if dialect == outferry.PostgreSQL {
		return "outferry.events"
	}
	return "outferry_events"
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("outferrytest: %v", err)
	}
}
