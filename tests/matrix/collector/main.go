// Command collector runs the OpenTelemetry Collector's OTLP/HTTP receiver at the address given, and prints each
// request that it accepts as one line of JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func printTraces(_ context.Context, traces ptrace.Traces) error {
	_, err := fmt.Printf("%s\n", must((&ptrace.JSONMarshaler{}).MarshalTraces(traces)))
	return err
}

func main() {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	must(0, confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	settings := receivertest.NewNopSettings(factory.Type())
	receiver := must(factory.CreateTraces(context.Background(), settings, config, must(consumer.NewTraces(printTraces))))
	must(0, receiver.Start(context.Background(), componenttest.NewNopHost()))
	select {}
}
