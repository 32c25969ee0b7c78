// Package outferrypgx adapts the transactions of pgx 5, in any query mode.
package outferrypgx

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"outferry.invalid/outferry"
)

// Tx adapts a transaction, or a savepoint from its Begin. Passing a pool or a connection does not compile.
func Tx(tx pgx.Tx) outferry.Tx {
	return adapter{tx}
}

type adapter struct{ tx pgx.Tx }

func (a adapter) Dialect() (outferry.Dialect, error) {
	if a.tx == nil {
		return "", fmt.Errorf("%w: the transaction is nil; begin one with pgx.BeginFunc", outferry.ErrNotInTransaction)
	}
	return outferry.PostgreSQL, nil
}

func (a adapter) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := a.tx.Exec(ctx, sql, args...)
	return tag.RowsAffected(), explainClosed(err)
}

func (a adapter) Query(ctx context.Context, each func(outferry.Row) error, sql string, args ...any) error {
	rows, err := a.tx.Query(ctx, sql, args...)
	if err != nil {
		return explainClosed(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func explainClosed(err error) error {
	if errors.Is(err, pgx.ErrTxClosed) {
		return fmt.Errorf("%w: call this before tx.Commit, or inside the function that pgx.BeginFunc runs (%w)",
			outferry.ErrNotInTransaction, err)
	}
	return err
}
