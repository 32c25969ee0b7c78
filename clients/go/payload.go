package outferry

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
)

const (
	jsonType   = "application/json"
	binaryType = "application/octet-stream"

	// maxDepth ends the search for lost values in a cycle that encoding/json does not follow.
	maxDepth = 100
)

// encodePayload returns the bytes, which are nil only for no payload, and their default content type.
func (p Publisher) encodePayload(payload any) ([]byte, string, error) {
	switch payload := payload.(type) {
	case nil:
		return nil, jsonType, nil
	case []byte:
		return notNil(payload), binaryType, nil
	case json.RawMessage:
		return notNil(payload), jsonType, nil
	case string:
		if !utf8.ValidString(payload) {
			return nil, "", invalid("the payload is a string but not UTF-8; give a []byte")
		}
		return []byte(payload), jsonType, nil
	}
	marshal := p.Marshal
	if marshal == nil {
		marshal = marshalJSON
	}
	encoded, err := marshal(payload)
	if err != nil {
		return nil, "", invalid("the payload cannot be encoded: %w", err)
	}
	return notNil(encoded), cmp.Or(p.ContentType, jsonType), nil
}

// notNil keeps an empty encoding from becoming NULL, which Kafka takes for a tombstone.
func notNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// marshalJSON is json.Marshal without HTML escapes, and fails where that would silently lose a value.
func marshalJSON(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	encoded := bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	// Every loss leaves one of these traces, so most payloads need no search.
	if bytes.Contains(encoded, []byte("{}")) || bytes.Contains(encoded, []byte(`\ufffd`)) {
		return encoded, findLoss(reflect.ValueOf(value), 0)
	}
	return encoded, nil
}

// findLoss reports a string that is not UTF-8, or a struct whose fields are all unexported.
func findLoss(v reflect.Value, depth int) error {
	if !v.IsValid() || depth > maxDepth || encodesItself(v) {
		return nil
	}
	var err error
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return fmt.Errorf("a %s is not UTF-8", v.Type())
		}
	case reflect.Pointer, reflect.Interface:
		return findLoss(v.Elem(), depth+1)
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = findLoss(v.Index(i), depth+1)
		}
	case reflect.Map:
		for entry := v.MapRange(); err == nil && entry.Next(); {
			err = cmp.Or(findLoss(entry.Key(), depth+1), findLoss(entry.Value(), depth+1))
		}
	case reflect.Struct:
		if v.NumField() > 0 && !hasExportedField(v.Type()) {
			return fmt.Errorf("a %s has no exported field, and would become {}", v.Type())
		}
		return findLossInFields(v, depth)
	}
	return err
}

func findLossInFields(v reflect.Value, depth int) error {
	for _, field := range reflect.VisibleFields(v.Type()) {
		tag := field.Tag.Get("json")
		value, err := v.FieldByIndexErr(field.Index)
		// The fields of an embedded struct are in the list themselves.
		isLeftOut := err != nil || field.Anonymous || !field.IsExported() || tag == "-"
		if isLeftOut || strings.Contains(tag, ",omitzero") && value.IsZero() {
			continue
		}
		if err := findLoss(value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func hasExportedField(t reflect.Type) bool {
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() {
			return true
		}
	}
	return false
}

func encodesItself(v reflect.Value) bool {
	t := v.Type()
	if v.CanAddr() && t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) ||
		t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
