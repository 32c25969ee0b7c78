// Books one shipment for each order, and publishes that it has: `shipping DATABASE_URL AMQP_URL`.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"outferry.invalid/outferry"
	"outferry.invalid/outferry/outferrypgx"
)

var inbox = outferry.Inbox{Consumer: "shipping"}

type shipment struct {
	Order    int64 `json:"order"`
	Quantity int   `json:"quantity"`
}

func book(ctx context.Context, tx pgx.Tx, order []byte) error {
	var s shipment
	if err := json.Unmarshal(order, &s); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "INSERT INTO shipments VALUES ($1, $2)", s.Order, s.Quantity); err != nil {
		return err
	}
	event := outferry.Event{Topic: "shipments", Key: s.Order, Type: "shipment.booked", Payload: s}
	_, err := outferry.Publish(ctx, outferrypgx.Tx(tx), event)
	return err
}

// handle commits the claim, the shipment and its event together or not at all.
func handle(ctx context.Context, database *pgx.Conn, delivery amqp.Delivery) (outcome outferry.Outcome, err error) {
	message, err := outferry.MessageFromRabbitMQ(delivery)
	if err != nil {
		return "", err
	}
	err = pgx.BeginFunc(ctx, database, func(tx pgx.Tx) error {
		outcome, err = inbox.HandleOnce(ctx, outferrypgx.Tx(tx), message, func(ctx context.Context) error {
			return book(ctx, tx, message.Payload)
		})
		return err
	})
	return outcome, err
}

// consume closes its connections on any failure, which gives every unacknowledged message back to the broker.
func consume(ctx context.Context, databaseURL, brokerURL string) error {
	database, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer database.Close(ctx)
	broker, err := amqp.Dial(brokerURL)
	if err != nil {
		return err
	}
	defer broker.Close()
	deliveries, err := subscribe(broker)
	if err != nil {
		return err
	}
	for delivery := range deliveries {
		outcome, err := handle(ctx, database, delivery)
		if err != nil {
			return err
		}
		// Only now that the transaction has committed.
		if err := delivery.Ack(false); err != nil {
			return err
		}
		fmt.Println(outcome)
	}
	return errors.New("the broker has ended the subscription")
}

func subscribe(broker *amqp.Connection) (<-chan amqp.Delivery, error) {
	channel, err := broker.Channel()
	if err != nil {
		return nil, err
	}
	const prefetchCount = 20
	if err := channel.Qos(prefetchCount, 0, false); err != nil {
		return nil, err
	}
	return channel.Consume("shipping", "", false, false, false, false, nil)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: shipping DATABASE_URL AMQP_URL")
	}
	for {
		log.Printf("starting again: %v", consume(context.Background(), os.Args[1], os.Args[2]))
		time.Sleep(500 * time.Millisecond)
	}
}
