// Package steps runs the steps of clients/cases.json on any library: one line of JSON in, one reply out.
package steps

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"testing"
	"time"

	"outferry.invalid/outferry"
	"outferry.invalid/outferry/outferrytest"
)

type event struct {
	outferry.Event
	PayloadHex  *string `json:"payload_hex"`
	ContentType string  `json:"content_type"`
	Version     *int
}

func (e event) decoded() outferry.Event {
	e.Event.ContentType, e.Event.Version = e.ContentType, e.Version
	if e.PayloadHex != nil {
		e.Payload = Must(hex.DecodeString(*e.PayloadHex))
	}
	return e.Event
}

type step struct {
	SQL, On, Consumer, Throw, Panic     string
	At, After                           *[2]int64
	Publish, Schedule                   *event
	Batch                               []event
	Claim, Unschedule                   *string
	Handle, Skip                        *outferry.Message
	Handler, Savepoint                  []step
	Inject                              map[string]string
	Versioned, Cancel, Published, Clear bool
	Race                                *struct{ Writers, Each int }
}

type agent struct {
	library   Library
	current   Transaction // the latest, which may have ended
	publisher outferry.Publisher
	cancel    context.CancelFunc // ends the context of the step that is running
}

// Serve opens the library that the command line names, and answers steps until its input ends.
func Serve(open func(name string, address Address) Library) {
	var address Address
	Must(0, json.Unmarshal([]byte(os.Args[2]), &address))
	a := agent{library: open(os.Args[1], address)}
	a.current = Must(a.library.Begin())
	Must(0, a.current.Rollback())
	for input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); input.More(); {
		var s step
		Must(0, input.Decode(&s))
		Must(0, output.Encode(a.answer(s)))
	}
}

func (a *agent) answer(s step) (reply map[string]any) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = map[string]any{"error": "panic", "message": fmt.Sprint(cause)}
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	a.cancel = cancel
	result, err := a.perform(ctx, a.current, s)
	name := "other"
	switch {
	case err == nil:
		return map[string]any{"result": result}
	case errors.Is(err, outferry.ErrNotInTransaction):
		name = "NotInTransaction"
	case errors.Is(err, outferry.ErrInvalidEvent):
		name = "InvalidEvent"
	case errors.Is(err, outferry.ErrVersionGap):
		name = "VersionGap"
	}
	return map[string]any{"error": name, "message": err.Error()}
}

func (a *agent) perform(ctx context.Context, t Transaction, s step) (result any, err error) {
	tx, inbox := t.Tx(), outferry.Inbox{Consumer: s.Consumer, Versioned: s.Versioned}
	if s.On == "pool" {
		tx = a.library.Pool
	}
	switch {
	case s.SQL == "BEGIN":
		a.current = Must(a.library.Begin())
	case s.SQL == "COMMIT":
		err = t.Commit()
	case s.SQL == "ROLLBACK":
		err = t.Rollback()
	case s.SQL != "":
		err = t.Exec(s.SQL)
	case s.Savepoint != nil:
		err = t.Nest(func(nested Transaction) error { return a.performAll(ctx, nested, s.Savepoint) })
	case s.Publish != nil:
		return a.publisher.Publish(ctx, tx, s.Publish.decoded())
	case s.Batch != nil:
		var events []outferry.Event
		for _, each := range s.Batch {
			events = append(events, each.decoded())
		}
		return a.publisher.PublishBatch(ctx, tx, events)
	case s.At != nil:
		return a.publisher.ScheduleAt(ctx, tx, s.Schedule.decoded(), time.Unix(s.At[0], s.At[1]))
	case s.After != nil:
		delay := time.Duration(s.After[0])*time.Second + time.Duration(s.After[1])
		return a.publisher.ScheduleAfter(ctx, tx, s.Schedule.decoded(), delay)
	case s.Unschedule != nil:
		return outferry.Cancel(ctx, tx, *s.Unschedule)
	case s.Claim != nil:
		return inbox.Claim(ctx, tx, *s.Claim)
	case s.Handle != nil:
		return inbox.HandleOnce(ctx, tx, *s.Handle, func(ctx context.Context) error {
			return a.performAll(ctx, t, s.Handler)
		})
	case s.Skip != nil:
		err = inbox.Skip(ctx, tx, *s.Skip)
	case s.Inject != nil:
		a.publisher.InjectTrace = func(_ context.Context, headers map[string]string) { maps.Copy(headers, s.Inject) }
	case s.Published:
		result = outferrytest.Published(panickingTest{}, tx)
	case s.Clear:
		outferrytest.Clear(panickingTest{}, tx)
	case s.Race != nil:
		a.race(ctx, s.Race.Writers, s.Race.Each)
	case s.Cancel:
		a.cancel()
		err = ctx.Err()
	case s.Panic != "":
		panic(s.Panic)
	default:
		err = errors.New(s.Throw)
	}
	return result, err
}

func (a *agent) performAll(ctx context.Context, t Transaction, steps []step) error {
	for _, s := range steps {
		if _, err := a.perform(ctx, t, s); err != nil {
			return err
		}
	}
	return nil
}

// race has several writers raise the version of one aggregate, and publish each new version.
func (a *agent) race(ctx context.Context, writers, each int) {
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for range each {
				t := Must(a.library.Begin())
				Must(0, t.Exec("UPDATE aggregates SET version = version + 1 WHERE id = 1"))
				var version int64
				read := func(row outferry.Row) error { return row.Scan(&version) }
				Must(0, t.Tx().Query(ctx, read, "SELECT version FROM aggregates WHERE id = 1"))
				Must(outferry.Publish(ctx, t.Tx(), outferry.Event{Topic: "t", Key: 1, Version: version}))
				Must(0, t.Commit())
			}
		})
	}
	running.Wait()
}

// panickingTest lets the test helpers run outside `go test`.
type panickingTest struct{ testing.TB }

func (panickingTest) Helper() {}

func (panickingTest) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
