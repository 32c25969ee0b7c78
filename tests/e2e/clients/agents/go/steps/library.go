package steps

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"outferry.invalid/outferry"
)

// Library is a database library as an application uses it.
type Library struct {
	Begin func() (Transaction, error)
	// Pool is set only where passing one to the client compiles.
	Pool outferry.Tx
}

// Transaction is the library's own transaction, beside its adapter.
type Transaction struct {
	Tx       func() outferry.Tx
	Exec     func(sql string) error
	Commit   func() error
	Rollback func() error
	// Nest runs the work in a savepoint, which an error rolls back.
	Nest func(work func(Transaction) error) error
}

// Address is what address_of gives in harness/client_suite.py.
type Address struct {
	Path, URL string
	Login     struct {
		Host, User, Database string
		Port                 int
	}
}

func (a Address) Dialect() outferry.Dialect {
	switch {
	case a.Path != "":
		return outferry.SQLite
	case a.URL[0] == 'm':
		return outferry.MySQL
	}
	return outferry.PostgreSQL
}

// Driver is the name under which the database's usual driver registers with database/sql.
func (a Address) Driver() string {
	return map[outferry.Dialect]string{
		outferry.SQLite: "sqlite3", outferry.MySQL: "mysql", outferry.PostgreSQL: "postgres",
	}[a.Dialect()]
}

func (a Address) DSN() string {
	switch a.Dialect() {
	case outferry.SQLite:
		return a.Path + "?_txlock=immediate&_busy_timeout=30000"
	case outferry.MySQL:
		return fmt.Sprintf("%s@tcp(%s:%d)/%s", a.Login.User, a.Login.Host, a.Login.Port, a.Login.Database)
	}
	return a.URL + "?sslmode=disable"
}

func DatabaseSQL(driver string, address Address) Library {
	db := Must(sql.Open(driver, address.DSN()))
	return Library{Begin: func() (Transaction, error) {
		tx, err := db.Begin()
		return SQLTransaction(tx, tx.Rollback, address.Dialect()), err
	}}
}

func SQLTransaction(tx outferry.SQLTx, rollback func() error, dialect outferry.Dialect) Transaction {
	t := Transaction{Commit: tx.Commit, Rollback: rollback}
	t.Tx = func() outferry.Tx { return outferry.SQL(tx, dialect) }
	t.Exec = func(sql string) error {
		_, err := tx.ExecContext(context.Background(), sql)
		return err
	}
	t.Nest = func(work func(Transaction) error) error {
		if err := t.Exec("SAVEPOINT nested"); err != nil {
			return err
		}
		if err := work(t); err != nil {
			return errors.Join(err, t.Exec("ROLLBACK TO SAVEPOINT nested"))
		}
		return t.Exec("RELEASE SAVEPOINT nested")
	}
	return t
}

func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
