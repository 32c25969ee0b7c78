package outferry

import (
	"cmp"
	"reflect"
	"strings"
)

// Message is a delivered event. The inbox needs its ID, and for the version guard its Key and Headers.
//
// The functions that make one from a broker's record also read CloudEvents, binary or structured. They
// return [ErrInvalidEvent] for a record with no id, or of a type that they do not know.
type Message struct {
	ID          string
	Topic       string
	Key         string // empty if the event has none
	Type        string
	ContentType string
	Payload     []byte
	Headers     map[string]string
}

// MessageFromKafka reads a record of franz-go, or any struct with the fields Key, Value and Headers, whose
// headers each have a Key and a Value.
func MessageFromKafka(record any) (Message, error) {
	r := recordOf(record)
	key, value, list := r.member("Key"), r.member("Value"), r.member("Headers")
	if !key.IsValid() || !value.IsValid() || list.Kind() != reflect.Slice {
		return Message{}, unknownRecord(record, "Kafka record")
	}
	headers := fields{}
	for i := range list.Len() {
		header := part{list.Index(i)}
		headers[header.member("Key").text()] = header.member("Value").text()
	}
	return Message{
		ID:          headers.take("id"),
		Topic:       cmp.Or(r.member("Topic").text(), r.member("TopicPartition").member("Topic").text()),
		Key:         key.text(),
		Type:        headers.take("type"),
		ContentType: headers.take("content-type"),
		Payload:     value.bytes(),
		Headers:     headers,
	}.finish(binding{prefix: "ce_"})
}

// MessageFromRabbitMQ reads a Delivery of amqp091-go, or any struct with its fields.
func MessageFromRabbitMQ(delivery any) (Message, error) {
	r := recordOf(delivery)
	id, body := r.member("MessageId"), r.member("Body")
	if !id.IsValid() || !body.IsValid() {
		return Message{}, unknownRecord(delivery, "RabbitMQ delivery")
	}
	headers := r.member("Headers").fields()
	return Message{
		ID:          id.text(),
		Topic:       r.member("RoutingKey").text(),
		Key:         headers.take("key"),
		Type:        r.member("Type").text(),
		ContentType: r.member("ContentType").text(),
		Payload:     body.bytes(),
		Headers:     headers,
	}.finish(binding{prefix: "ce-"})
}

// MessageFromNATS reads a *nats.Msg or a jetstream.Msg of nats.go, or any struct with the fields Subject,
// Header and Data.
func MessageFromNATS(message any) (Message, error) {
	r := recordOf(message)
	subject, data := r.member("Subject"), r.member("Data")
	if !subject.IsValid() || !data.IsValid() {
		return Message{}, unknownRecord(message, "NATS message")
	}
	headers := r.member("Header", "Headers").fields()
	delete(headers, "Nats-Msg-Id")
	return Message{
		ID:          headers.take("id"),
		Topic:       subject.text(),
		Key:         headers.take("key"),
		Type:        headers.take("type"),
		ContentType: headers.take("content-type"),
		Payload:     data.bytes(),
		Headers:     headers,
	}.finish(binding{prefix: "ce-", isPercentEncoded: true})
}

// MessageFromRedis reads an entry of the named stream: an XMessage of go-redis, or a map of its fields.
func MessageFromRedis(stream string, entry any) (Message, error) {
	values := recordOf(entry)
	if values.Kind() != reflect.Map {
		values = values.member("Values")
	}
	if values.Kind() != reflect.Map {
		return Message{}, unknownRecord(entry, "Redis stream entry")
	}
	headers := values.fields()
	var payload []byte
	if _, hasPayload := headers["payload"]; hasPayload {
		payload = []byte(headers.take("payload"))
	}
	return Message{
		ID:          headers.take("id"),
		Topic:       stream,
		Key:         headers.take("key"),
		Type:        headers.take("type"),
		ContentType: headers.take("content_type"),
		Payload:     payload,
		Headers:     headers,
	}.finish(binding{prefix: "ce_"})
}

// MessageFromWebhook reads a request's http.Header and body. It does not verify the signature. The names in
// the message's Headers are in lower case, and credentials are left out.
func MessageFromWebhook(header map[string][]string, body []byte) (Message, error) {
	headers := fields{}
	for name, value := range recordOf(header).fields() {
		headers[strings.ToLower(name)] = value
	}
	for _, name := range []string{"authorization", "proxy-authorization", "cookie", "webhook-signature"} {
		delete(headers, name)
	}
	return Message{
		ID:          headers.take("webhook-id"),
		Topic:       headers.take("topic"),
		Key:         headers.take("key"),
		Type:        headers.take("type"),
		ContentType: headers.take("content-type"),
		Payload:     body,
		Headers:     headers,
	}.finish(binding{prefix: "ce-", isPercentEncoded: true})
}

func (m Message) finish(b binding) (Message, error) {
	err := m.readCloudEvent(b)
	if err := cmp.Or(err, checkRequired("message's id", m.ID)); err != nil {
		return Message{}, err
	}
	return m, nil
}

func unknownRecord(record any, wanted string) error {
	return invalid("%T is not a %s", record, wanted)
}
