// Runs the shared cases' steps through the Go client and database/sql: `agent DRIVER ADDRESS`.
package main

import (
	_ "github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"
	_ "github.com/mattn/go-sqlite3"

	"agent/steps"
)

func main() {
	steps.Serve(func(_ string, address steps.Address) steps.Library {
		return steps.DatabaseSQL(address.Driver(), address)
	})
}
