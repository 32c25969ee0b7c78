package outferry

import (
	"crypto/rand"
	"database/sql/driver"
	"encoding"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Event is an event to write. Only Topic is required.
type Event struct {
	// Topic is where the event goes: a Kafka topic, a Redis stream, a routing key or a subject.
	Topic string

	// Key is what the event is about. One key's events are delivered in order. It is a string, an integer,
	// a UUID, a [driver.Valuer] or [encoding.TextMarshaler] that gives one, or a pointer to any of those.
	// Nil and SQL's NULL mean no key.
	Key any

	// Payload is sent as it is if it is a string, a []byte or a json.RawMessage. Nil means no payload.
	// Any other value is encoded by the [Publisher], by default as JSON.
	Payload any

	// Type is a name such as "order.created".
	Type string

	Headers map[string]string

	// ID is what consumers recognise a duplicate by. It takes what Key takes. Nil means a random UUID.
	ID any

	// ContentType defaults to application/octet-stream for a []byte, and otherwise to application/json.
	ContentType string

	// Version is an integer from 1 for the version header, which [Inbox.Versioned] reads. Nil means none.
	Version any

	// Serialize locks the key until the transaction ends. MySQL refuses it.
	Serialize bool
}

const maxVersionDigits = 18

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalidEvent, fmt.Errorf(format, args...))
}

func checkText(name, text string) error {
	if strings.IndexByte(text, 0) >= 0 || !utf8.ValidString(text) {
		return invalid("the %s must be UTF-8 without NUL characters", name)
	}
	return nil
}

func checkRequired(name, text string) error {
	if text == "" {
		return invalid("the %s is missing", name)
	}
	return checkText(name, text)
}

func parseVersion(text string) (int64, error) {
	version, err := strconv.ParseInt(text, 10, 64)
	if err != nil || len(text) > maxVersionDigits || text[0] < '1' {
		return 0, invalid("the version must be a whole number, counting from 1")
	}
	return version, nil
}

// identifier gives the text of a key, an id or a version, or false if the value stands for none.
func identifier(name string, value any) (string, bool, error) {
	v := reflect.ValueOf(value)
	switch {
	case value == nil || v.Kind() == reflect.Pointer && v.IsNil():
		return "", false, nil
	case v.Kind() == reflect.String:
		return v.String(), true, checkText(name, v.String())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), true, nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), true, nil
	case v.Kind() == reflect.Pointer && v.Elem().Kind() != reflect.Struct:
		return identifier(name, v.Elem().Interface())
	}
	// Before MarshalText, which gives the word "null" for some types' NULL.
	if valuer, ok := value.(driver.Valuer); ok {
		stored, err := valuer.Value()
		if err != nil {
			return "", false, invalid("the %s has no value: %w", name, err)
		}
		switch stored.(type) {
		case nil, string, int64:
			return identifier(name, stored)
		}
	}
	if marshaler, ok := value.(encoding.TextMarshaler); ok {
		text, err := marshaler.MarshalText()
		if err != nil {
			return "", false, invalid("the %s has no text: %w", name, err)
		}
		return identifier(name, string(text))
	}
	if uuid := reflect.TypeFor[[16]byte](); v.Kind() == reflect.Array && v.CanConvert(uuid) {
		return formatUUID(v.Convert(uuid).Interface().([16]byte)), true, nil
	}
	return "", false, invalid("the %s is a %T; give a string, an integer or a UUID", name, value)
}

func randomUUID() (string, error) {
	var id [16]byte
	if _, err := rand.Read(id[:]); err != nil {
		return "", err
	}
	id[6] = id[6]&0x0f | 0x40 // version 4
	id[8] = id[8]&0x3f | 0x80 // the variant of RFC 9562
	return formatUUID(id), nil
}

func formatUUID(id [16]byte) string {
	digits := hex.EncodeToString(id[:])
	return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
}
