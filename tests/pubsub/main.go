// Command pubsub serves Google's own fake of Pub/Sub, or publishes to it with Google's own client.
//
//	pubsub serve PORT
//	pubsub publish TOPIC COUNT KEYS
//
// Publishing prints the seconds that it took, and needs PUBSUB_EMULATOR_HOST.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// The fake gets a server of its own, since the one that it comes with refuses requests over 4 MB.
func serve(port string) {
	fake := pstest.NewServerWithAddress("127.0.0.1:0")
	server := grpc.NewServer(grpc.MaxRecvMsgSize(32 << 20))
	pubsubpb.RegisterPublisherServer(server, &fake.GServer)
	pubsubpb.RegisterSubscriberServer(server, &fake.GServer)
	log.Fatal(server.Serve(must(net.Listen("tcp", "127.0.0.1:"+port))))
}

// The messages are like those of the benchmarks' relay. With no keys, they have no ordering key.
func publish(topic string, count, keys int) {
	if os.Getenv("PUBSUB_EMULATOR_HOST") == "" {
		log.Fatal("PUBSUB_EMULATOR_HOST is not set")
	}
	ctx, started := context.Background(), time.Now()
	publisher := must(pubsub.NewClient(ctx, "shop")).Publisher(topic)
	publisher.EnableMessageOrdering = keys > 0
	results := make([]*pubsub.PublishResult, count)
	for n := range results {
		message := &pubsub.Message{Data: bytes.Repeat([]byte("x"), 268), Attributes: map[string]string{
			"id": fmt.Sprintf("%036d", n), "key": fmt.Sprint("key-", n%10000), "type": "order.created",
			"content-type": "application/json", "created_at": time.Now().Format(time.RFC3339Nano),
		}}
		if keys > 0 {
			message.OrderingKey = fmt.Sprint("key-", n%keys)
		}
		results[n] = publisher.Publish(ctx, message)
	}
	for _, result := range results {
		must(result.Get(ctx))
	}
	fmt.Println(time.Since(started).Seconds())
}

func main() {
	if os.Args[1] == "serve" {
		serve(os.Args[2])
	}
	publish(os.Args[2], must(strconv.Atoi(os.Args[3])), must(strconv.Atoi(os.Args[4])))
}
