package outferry

import (
	"errors"
	"reflect"
	"testing"
)

func TestCloudEventsOfOtherProducersAreRead(t *testing.T) {
	want := Message{ID: "e 1", Key: "é", Type: "noted", ContentType: "text/plain", Payload: []byte("a\n")}
	binary := map[string][]string{
		"Ce-Id": {"e%201"}, "Ce-Subject": {"%C3%A9"}, "Ce-Type": {"noted"}, "Content-Type": {"text/plain"},
	}
	structured := map[string][]string{"Content-Type": {"Application/CloudEvents+JSON; charset=utf-8"}}
	envelope := `{"id": "e 1", "subject": "é", "type": "noted", "datacontenttype": "text/plain", "data": "a\n"}`
	for body, header := range map[string]map[string][]string{"a\n": binary, envelope: structured} {
		got, err := MessageFromWebhook(header, []byte(body))
		got.Headers = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if _, err := MessageFromWebhook(structured, []byte("{")); !errors.Is(err, ErrInvalidEvent) {
		t.Errorf("a broken envelope gave %v", err)
	}
}

func TestAWebhooksCredentialsAreLeftOut(t *testing.T) {
	header := map[string][]string{"Webhook-Id": {"e1"}, "Authorization": {"Bearer a"}, "Version": {"2"}}
	got, err := MessageFromWebhook(header, nil)
	if !reflect.DeepEqual(got.Headers, map[string]string{"version": "2"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestKafkaRecordsMayHoldPointers(t *testing.T) {
	type header struct{ Key, Value []byte }
	topic := "orders"
	got, err := MessageFromKafka(&struct {
		TopicPartition struct{ Topic *string }
		Key, Value     []byte
		Headers        []*header
	}{struct{ Topic *string }{&topic}, []byte("k"), nil, []*header{{[]byte("id"), []byte("e1")}}})
	if want := (Message{ID: "e1", Topic: topic, Key: "k", Headers: map[string]string{}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWhatIsNoRecordOrHasNoIDIsRefused(t *testing.T) {
	fromRedis := func(entry any) (Message, error) { return MessageFromRedis("orders", entry) }
	readers := []func(any) (Message, error){MessageFromKafka, MessageFromRabbitMQ, MessageFromNATS, fromRedis}
	for i, read := range readers {
		for _, record := range []any{nil, 1, (*Message)(nil), Message{ID: "e1"}, map[string]string{"key": "k"}} {
			if _, err := read(record); !errors.Is(err, ErrInvalidEvent) {
				t.Errorf("reader %d gave %v for %T", i, err, record)
			}
		}
	}
}
