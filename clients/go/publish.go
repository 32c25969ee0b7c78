package outferry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// The most that one statement of a batch holds, unless a single event is larger.
const (
	maxRows  = 100
	maxBytes = 1 << 20
)

// An event's columns on MySQL and SQLite. PostgreSQL's functions take their arguments in the same order.
const (
	columns      = "topic, `key`, payload, type, headers, id, content_type"
	columnCount  = 7
	placeholders = "?, ?, ?, ?, ?, ?, ?"
	insertHead   = "INSERT INTO outferry_events (" + columns + ") VALUES "
	insertRow    = "(" + placeholders + ")"
)

var publishOne = "SELECT " + numberedCall(0)

// Publisher writes events with the application's own serializer or trace context. Its zero value is what
// [Publish] uses. Goroutines may share one.
type Publisher struct {
	// Marshal encodes each payload that is not nil, a string, a []byte or a json.RawMessage. Nil means JSON.
	Marshal func(payload any) ([]byte, error)

	// ContentType is the default for payloads that Marshal has encoded. Empty means application/json.
	ContentType string

	// InjectTrace adds the context's trace to the headers. It is not called for an event with a traceparent.
	InjectTrace func(ctx context.Context, headers map[string]string)
}

// Publish writes the event and returns its id. Lock or update the aggregate's row first, so that the key's
// events are in the order of their commits.
func Publish(ctx context.Context, tx Tx, event Event) (string, error) {
	return Publisher{}.Publish(ctx, tx, event)
}

// PublishBatch writes the events in order and returns their ids. If one is invalid, none is written.
func PublishBatch(ctx context.Context, tx Tx, events []Event) ([]string, error) {
	return Publisher{}.PublishBatch(ctx, tx, events)
}

// Publish is the function [Publish] with this publisher's settings.
func (p Publisher) Publish(ctx context.Context, tx Tx, event Event) (string, error) {
	ids, err := p.PublishBatch(ctx, tx, []Event{event})
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// PublishBatch is the function [PublishBatch] with this publisher's settings.
func (p Publisher) PublishBatch(ctx context.Context, tx Tx, events []Event) ([]string, error) {
	s, err := open(ctx, tx)
	if err != nil {
		return nil, err
	}
	rows, ids := make([]eventRow, len(events)), make([]string, len(events))
	for i, event := range events {
		if rows[i], err = p.encode(ctx, s.dialect, event); err != nil {
			return nil, err
		}
		ids[i] = rows[i].id
	}
	for len(rows) > 0 {
		count := statementLength(rows)
		if err := s.insert(ctx, rows[:count]); err != nil {
			return nil, err
		}
		rows = rows[count:]
	}
	return ids, nil
}

// eventRow is a valid event, as the arguments of its statement.
type eventRow struct {
	id    string
	args  []any
	bytes int
}

func (p Publisher) encode(ctx context.Context, dialect Dialect, event Event) (eventRow, error) {
	if event.Serialize && dialect == MySQL {
		return eventRow{}, invalid("MySQL has no lock for Serialize; lock or update the aggregate's row first")
	}
	id, idErr := idOf(event)
	key, hasKey, keyErr := identifier("key", event.Key)
	headers, headersErr := p.encodeHeaders(ctx, event)
	payload, defaultType, payloadErr := p.encodePayload(event.Payload)
	contentType := cmp.Or(event.ContentType, defaultType)
	err := cmp.Or(checkRequired("topic", event.Topic), idErr, keyErr, headersErr, payloadErr,
		checkText("type", event.Type), checkText("content type", contentType))
	if err != nil {
		return eventRow{}, err
	}
	args := []any{
		event.Topic, orNull(key, hasKey), orNull(payload, payload != nil), orNull(event.Type, event.Type != ""),
		orNull(headers, headers != ""), id, contentType, event.Serialize,
	}
	if dialect != PostgreSQL {
		args = args[:columnCount]
	}
	size := len(event.Topic) + len(key) + len(payload) + len(event.Type) + len(headers) + len(id) + len(contentType)
	return eventRow{id, args, size}, nil
}

func orNull[T any](value T, isPresent bool) any {
	if isPresent {
		return value
	}
	return nil
}

func idOf(event Event) (string, error) {
	id, hasID, err := identifier("id", event.ID)
	if err == nil && !hasID {
		return randomUUID()
	}
	return id, cmp.Or(err, checkRequired("id", id))
}

// encodeHeaders returns a JSON object, or "" if there are no headers.
func (p Publisher) encodeHeaders(ctx context.Context, event Event) (string, error) {
	headers := map[string]string{}
	if _, isTraced := event.Headers["traceparent"]; !isTraced {
		p.addTrace(ctx, headers)
	}
	maps.Copy(headers, event.Headers)
	version, hasVersion, err := identifier("version", event.Version)
	if hasVersion {
		_, err = parseVersion(version)
		headers["version"] = version
	}
	for name, value := range headers {
		err = cmp.Or(err, checkText("header name", name), checkText("header "+name, value))
	}
	if err != nil || len(headers) == 0 {
		return "", err
	}
	encoded, err := json.Marshal(headers)
	return string(encoded), err
}

// addTrace prefers the injector's trace to that of the message being handled.
func (p Publisher) addTrace(ctx context.Context, headers map[string]string) {
	if p.InjectTrace != nil {
		p.InjectTrace(ctx, headers)
	}
	if _, isTraced := headers["traceparent"]; isTraced {
		return
	}
	handled, _ := ctx.Value(handledHeaders{}).(map[string]string)
	for _, name := range []string{"traceparent", "tracestate"} {
		if value := handled[name]; value != "" {
			headers[name] = value
		}
	}
}

// statementLength is how many of the leading rows go into one statement.
func statementLength(rows []eventRow) int {
	count, size := 1, rows[0].bytes
	for count < min(len(rows), maxRows) && size+rows[count].bytes <= maxBytes {
		size += rows[count].bytes
		count++
	}
	return count
}

func (s session) insert(ctx context.Context, rows []eventRow) error {
	if s.dialect == PostgreSQL && len(rows) == 1 {
		return s.run(ctx, publishOne, rows[0].args...)
	}
	head := insertHead
	if s.dialect == PostgreSQL {
		head = "VALUES "
	}
	var args []any
	tuples := make([]string, len(rows))
	for i, row := range rows {
		tuples[i] = insertRow
		if s.dialect == PostgreSQL {
			tuples[i] = "(" + numberedCall(len(args)) + ")"
		}
		args = append(args, row.args...)
	}
	return s.run(ctx, head+strings.Join(tuples, ", "), args...)
}

// numberedCall is a call of outferry.publish whose placeholders follow the first n of the statement.
func numberedCall(n int) string {
	return fmt.Sprintf("outferry.publish(%s, $%d)", numberedArguments(n), n+columnCount+1)
}

// numberedArguments is the placeholders of an event's columns, which follow the first n of the statement. The
// casts make a payload bytes whether the driver binds it or writes it into the statement.
func numberedArguments(n int) string {
	return fmt.Sprintf("$%d, $%d, $%d::bytea, $%d, $%d::jsonb, $%d, $%d", n+1, n+2, n+3, n+4, n+5, n+6, n+7)
}
