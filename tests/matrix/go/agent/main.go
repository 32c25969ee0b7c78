// Runs the shared cases' steps through the Go client and pgx, GORM or sqlx: `agent LIBRARY ADDRESS`.
package main

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"agent/steps"
	"outferry.invalid/outferry"
	"outferry.invalid/outferry/outferrygorm"
	"outferry.invalid/outferry/outferrypgx"
)

var ctx = context.Background()

func main() {
	steps.Serve(func(name string, address steps.Address) steps.Library {
		switch library, option, _ := strings.Cut(name, "-"); library {
		case "pgx":
			return openPgx(address, option)
		case "gorm":
			return openGorm(address, option == "prepared")
		case "sqlx":
			return openSqlx(address)
		}
		panic("no such library: " + name)
	})
}

func openPgx(address steps.Address, mode string) steps.Library {
	pool := steps.Must(pgxpool.New(ctx, address.DSN()+"&default_query_exec_mode="+mode))
	return steps.Library{Begin: func() (steps.Transaction, error) {
		return pgxTransaction(steps.Must(pool.Begin(ctx))), nil
	}}
}

func pgxTransaction(tx pgx.Tx) steps.Transaction {
	return steps.Transaction{
		Tx: func() outferry.Tx { return outferrypgx.Tx(tx) },
		Exec: func(sql string) error {
			_, err := tx.Exec(ctx, sql)
			return err
		},
		Commit:   func() error { return tx.Commit(ctx) },
		Rollback: func() error { return tx.Rollback(ctx) },
		Nest: func(work func(steps.Transaction) error) error {
			return pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error { return work(pgxTransaction(nested)) })
		},
	}
}

func openGorm(address steps.Address, prepares bool) steps.Library {
	open := map[outferry.Dialect]func(string) gorm.Dialector{
		outferry.PostgreSQL: postgres.Open, outferry.MySQL: mysql.Open, outferry.SQLite: sqlite.Open,
	}[address.Dialect()]
	db := steps.Must(gorm.Open(open(address.DSN()), &gorm.Config{PrepareStmt: prepares, Logger: logger.Discard}))
	return steps.Library{Pool: outferrygorm.Tx(db), Begin: func() (steps.Transaction, error) {
		tx := db.Begin()
		return gormTransaction(tx), tx.Error
	}}
}

func gormTransaction(tx *gorm.DB) steps.Transaction {
	return steps.Transaction{
		Tx:       func() outferry.Tx { return outferrygorm.Tx(tx) },
		Exec:     func(sql string) error { return tx.Exec(sql).Error },
		Commit:   func() error { return tx.Commit().Error },
		Rollback: func() error { return tx.Rollback().Error },
		Nest: func(work func(steps.Transaction) error) error {
			return tx.Transaction(func(nested *gorm.DB) error { return work(gormTransaction(nested)) })
		},
	}
}

// openSqlx also covers pgx's driver for database/sql.
func openSqlx(address steps.Address) steps.Library {
	db := sqlx.MustOpen(strings.Replace(address.Driver(), "postgres", "pgx", 1), address.DSN())
	return steps.Library{Begin: func() (steps.Transaction, error) {
		tx := db.MustBegin()
		return steps.SQLTransaction(tx, tx.Rollback, address.Dialect()), nil
	}}
}
