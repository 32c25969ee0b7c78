// `client_publish_go URL pq|pgx COUNT` writes COUNT events with raw SQL and COUNT with the client, and prints the seconds
// of each. They share one transaction, so that commits do not hide the cost of the call, and take turns, so
// that a change in the machine's speed affects both.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/lib/pq"

	"outferry.invalid/outferry"
	"outferry.invalid/outferry/outferrypgx"
)

const (
	rawSQL       = "SELECT outferry.publish($1, $2, $3::text, type => $4)"
	keyCount     = 10_000
	payloadBytes = 268
	turnLength   = 100
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func begin(url, library string) (adapted outferry.Tx, raw func(key, payload string), commit func() error) {
	if library == "pgx" {
		tx := must(must(pgx.Connect(ctx, url)).Begin(ctx))
		raw = func(key, payload string) { must(tx.Exec(ctx, rawSQL, "orders", key, payload, "order.created")) }
		return outferrypgx.Tx(tx), raw, func() error { return tx.Commit(ctx) }
	}
	tx := must(must(sql.Open("postgres", url)).Begin())
	raw = func(key, payload string) { must(tx.ExecContext(ctx, rawSQL, "orders", key, payload, "order.created")) }
	return outferry.SQL(tx, outferry.PostgreSQL), raw, tx.Commit
}

func main() {
	tx, raw, commit := begin(os.Args[1], os.Args[2])
	count := must(strconv.Atoi(os.Args[3]))
	client := func(key, payload string) {
		must(outferry.Publish(ctx, tx, outferry.Event{Topic: "orders", Key: key, Payload: payload, Type: "order.created"}))
	}
	var keys, payloads [keyCount]string
	for n := range keyCount {
		head := fmt.Sprintf(`{"n": %d, "note": "`, n)
		keys[n], payloads[n] = fmt.Sprint("key-", n), head+strings.Repeat("x", payloadBytes-2-len(head))+`"}`
	}
	var spent [2]time.Duration
	for first := 0; first < count; first += turnLength {
		for way, write := range []func(key, payload string){raw, client} {
			started := time.Now()
			for n := first; n < min(count, first+turnLength); n++ {
				write(keys[n%keyCount], payloads[n%keyCount])
			}
			spent[way] += time.Since(started)
		}
	}
	must(0, commit())
	fmt.Println(spent[0].Seconds(), spent[1].Seconds())
}
