// Package outferrygorm adapts the transactions of GORM, on PostgreSQL, MySQL, MariaDB and SQLite.
package outferrygorm

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"outferry.invalid/outferry"
)

// Tx adapts the handle that db.Transaction or a hook passes to your function, or that db.Begin returns.
// Any other handle has the same type, so it is refused at its first use, with [outferry.ErrNotInTransaction].
//
// Statements go straight to the transaction's connection, past GORM's callbacks and its logger.
func Tx(tx *gorm.DB) outferry.Tx {
	if tx == nil || tx.Statement == nil {
		return notInTransaction("the handle is nil; " + advice)
	}
	if errors.Is(tx.Error, sql.ErrTxDone) {
		return notInTransaction("call this before tx.Commit")
	}
	if tx.Error != nil {
		return refusal{fmt.Errorf("outferry: the GORM handle holds an earlier error: %w", tx.Error)}
	}
	if tx.DryRun {
		return notInTransaction("a DryRun session would write the event without your changes")
	}
	connection := tx.Statement.ConnPool
	// With PrepareStmt, GORM would keep a prepared statement for the name of every savepoint.
	if prepared, ok := connection.(*gorm.PreparedStmtTX); ok {
		connection = prepared.Tx
	}
	transaction, ok := connection.(outferry.SQLTx)
	if !ok {
		return notInTransaction(advice)
	}
	dialect := outferry.Dialect(tx.Dialector.Name())
	if dialect == "postgres" {
		dialect = outferry.PostgreSQL
	}
	return outferry.SQL(transaction, dialect)
}

const advice = "make your changes inside db.Transaction(func(tx *gorm.DB) error { ... }), and pass that tx, not db"

func notInTransaction(reason string) refusal {
	return refusal{fmt.Errorf("%w: %s", outferry.ErrNotInTransaction, reason)}
}

// refusal fails every call, which lets Tx be used as an argument with no error check of its own.
type refusal struct{ err error }

func (r refusal) Dialect() (outferry.Dialect, error) { return "", r.err }

func (r refusal) Exec(context.Context, string, ...any) (int64, error) { return 0, r.err }

func (r refusal) Query(context.Context, func(outferry.Row) error, string, ...any) error { return r.err }
