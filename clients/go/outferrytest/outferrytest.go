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

// Clear deletes the committed events, scheduled ones included.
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
		coalesce(headers, '{}') FROM ` + table(t, tx, "events") + " e ORDER BY seq"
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

// findScheduled gives a row if the database has the table of scheduled events, which the schema of release
// 0.1.0 lacks.
var findScheduled = map[outferry.Dialect]string{
	outferry.PostgreSQL: "SELECT 1 WHERE to_regclass('outferry.scheduled') IS NOT NULL",
	outferry.MySQL: `SELECT 1 FROM information_schema.tables
		WHERE table_schema = database() AND table_name = 'outferry_scheduled'`,
	outferry.SQLite: "SELECT 1 FROM sqlite_master WHERE name = 'outferry_scheduled'",
}

// Clear deletes every event in the transaction, scheduled ones included.
func Clear(t testing.TB, tx outferry.Tx) {
	t.Helper()
	names := []string{"events"}
	check(t, tx.Query(context.Background(), func(outferry.Row) error {
		names = append(names, "scheduled")
		return nil
	}, findScheduled[dialectOf(t, tx)]))
	for _, name := range names {
		_, err := tx.Exec(context.Background(), "DELETE FROM "+table(t, tx, name))
		check(t, err)
	}
}

func table(t testing.TB, tx outferry.Tx, name string) string {
	t.Helper()
	if dialectOf(t, tx) == outferry.PostgreSQL {
		return "outferry." + name
	}
	return "outferry_" + name
}

func dialectOf(t testing.TB, tx outferry.Tx) outferry.Dialect {
	t.Helper()
	dialect, err := tx.Dialect()
	check(t, err)
	return dialect
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("outferrytest: %v", err)
	}
}
