// Reads a broker through its usual Go library, and prints each record's Message as a line of JSON:
// `records SINK ADDRESS TOPIC COUNT`. For a webhook it listens on the address.
package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"agent/steps"
	"outferry.invalid/outferry"
)

var (
	ctx      = context.Background()
	messages = make(chan outferry.Message)
)

func main() {
	read := map[string]func(address, topic string){
		"kafka": readKafka, "rabbitmq": readRabbitMQ, "nats": readNATS, "nats-jetstream": readJetStream,
		"redis": readRedis, "webhook": serveWebhook,
	}[os.Args[1]]
	go read(os.Args[2], os.Args[3])
	for range steps.Must(strconv.Atoi(os.Args[4])) {
		steps.Must(0, json.NewEncoder(os.Stdout).Encode(<-messages))
	}
}

func readKafka(address, topic string) {
	client := steps.Must(kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics(topic)))
	for {
		for _, record := range client.PollFetches(ctx).Records() {
			messages <- steps.Must(outferry.MessageFromKafka(record))
		}
	}
}

func readRabbitMQ(address, queue string) {
	channel := steps.Must(steps.Must(amqp.Dial(address)).Channel())
	for delivery := range steps.Must(channel.Consume(queue, "", true, false, false, false, nil)) {
		messages <- steps.Must(outferry.MessageFromRabbitMQ(delivery))
	}
}

func readNATS(address, subject string) {
	streams := steps.Must(steps.Must(nats.Connect(address)).JetStream())
	steps.Must(streams.Subscribe(subject, func(message *nats.Msg) {
		messages <- steps.Must(outferry.MessageFromNATS(message))
	}))
}

func readJetStream(address, stream string) {
	streams := steps.Must(jetstream.New(steps.Must(nats.Connect(address))))
	consumer := steps.Must(streams.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{Name: "records"}))
	steps.Must(consumer.Consume(func(message jetstream.Msg) {
		messages <- steps.Must(outferry.MessageFromNATS(message))
	}))
}

func readRedis(address, stream string) {
	client := redis.NewClient(&redis.Options{Addr: address})
	for _, entry := range steps.Must(client.XRange(ctx, stream, "-", "+").Result()) {
		messages <- steps.Must(outferry.MessageFromRedis(stream, entry))
	}
}

func serveWebhook(address, _ string) {
	panic(http.ListenAndServe(address, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		messages <- steps.Must(outferry.MessageFromWebhook(r.Header, steps.Must(io.ReadAll(r.Body))))
	})))
}
