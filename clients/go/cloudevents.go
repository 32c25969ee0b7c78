package outferry

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"
)

// binding says how a broker carries the attributes of a binary CloudEvent as headers.
type binding struct {
	prefix           string
	isPercentEncoded bool
}

// cloudEvent is the envelope of a structured CloudEvent, and holds the attributes of a binary one.
type cloudEvent struct {
	ID              string          `json:"id"`
	Type            string          `json:"type"`
	Subject         string          `json:"subject"`
	PartitionKey    string          `json:"partitionkey"`
	DataContentType string          `json:"datacontenttype"`
	TraceParent     string          `json:"traceparent"`
	TraceState      string          `json:"tracestate"`
	Data            json.RawMessage `json:"data"`
	DataBase64      []byte          `json:"data_base64"`
}

// readCloudEvent unwraps a structured CloudEvent. With either kind, it fills in what the record lacks.
func (m *Message) readCloudEvent(b binding) error {
	var event cloudEvent
	if mediaType(m.ContentType) == "application/cloudevents+json" {
		if err := json.Unmarshal(m.Payload, &event); err != nil {
			return invalid("the CloudEvent's envelope cannot be read: %w", err)
		}
		m.ContentType, m.Payload = event.DataContentType, event.payload()
	} else {
		event = b.attributes(m.Headers)
	}
	m.ID = cmp.Or(m.ID, event.ID)
	m.Key = cmp.Or(m.Key, event.PartitionKey, event.Subject)
	m.Type = cmp.Or(m.Type, event.Type)
	m.ContentType = cmp.Or(m.ContentType, event.DataContentType)
	if m.Headers["traceparent"] == "" && event.TraceParent != "" {
		m.Headers["traceparent"], m.Headers["tracestate"] = event.TraceParent, event.TraceState
	}
	return nil
}

func (b binding) attributes(headers map[string]string) cloudEvent {
	attribute := func(name string) string {
		value := headers[b.prefix+name]
		if decoded, err := url.PathUnescape(value); b.isPercentEncoded && err == nil {
			return decoded
		}
		return value
	}
	return cloudEvent{
		ID:              attribute("id"),
		Type:            attribute("type"),
		Subject:         attribute("subject"),
		PartitionKey:    attribute("partitionkey"),
		DataContentType: attribute("datacontenttype"),
	}
}

// payload gives JSON data byte for byte. Data of another content type travels as a JSON string or as base64.
func (e cloudEvent) payload() []byte {
	if e.Data == nil {
		return e.DataBase64
	}
	kind := mediaType(e.DataContentType)
	isJSON := kind == "" || strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
	var text string
	if !isJSON && json.Unmarshal(e.Data, &text) == nil {
		return []byte(text)
	}
	return e.Data
}

func mediaType(contentType string) string {
	kind, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(kind))
}
