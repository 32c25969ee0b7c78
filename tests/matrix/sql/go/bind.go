// Bind runs each statement of a file in a transaction, and prints "ok" or the error: DRIVER URL FILE.
// See write_calls in test_sql_recipes.py for the file.
package main

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"log"
	"os"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func value(field string) any {
	kind, digits, _ := strings.Cut(field, ":")
	bytes := must(hex.DecodeString(digits))
	switch kind {
	case "bytes":
		return bytes
	case "str":
		return string(bytes)
	case "NoneType":
		return nil
	}
	panic(field)
}

func call(db *sql.DB, statement string, fields []string) error {
	var values []any
	for _, field := range fields {
		values = append(values, value(field))
	}
	tx := must(db.Begin())
	defer tx.Rollback()
	if _, err := tx.Exec(statement, values...); err != nil {
		return err
	}
	return tx.Commit()
}

func main() {
	db := must(sql.Open(os.Args[1], os.Args[2]))
	for line := range strings.Lines(string(must(os.ReadFile(os.Args[3])))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if err := call(db, fields[0], fields[1:]); err != nil {
			fmt.Println(strings.ReplaceAll(err.Error(), "\n", " "))
		} else {
			fmt.Println("ok")
		}
	}
}
