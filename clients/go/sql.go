package outferry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// SQLTx is what *sql.Tx and *sqlx.Tx have in common. A *sql.DB or a *sql.Conn has no Commit, so passing one
// does not compile.
type SQLTx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	Commit() error
}

// SQL adapts a transaction of database/sql, which does not reveal the kind of its database.
func SQL(tx SQLTx, dialect Dialect) Tx {
	return sqlTx{tx, dialect}
}

type sqlTx struct {
	tx      SQLTx
	dialect Dialect
}

func (t sqlTx) Dialect() (Dialect, error) {
	if t.tx == nil || t.tx == (*sql.Tx)(nil) {
		return "", fmt.Errorf("%w: the transaction is nil; begin one with db.BeginTx", ErrNotInTransaction)
	}
	return t.dialect, nil
}

func (t sqlTx) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := t.tx.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, explainTxDone(err)
	}
	return result.RowsAffected()
}

func (t sqlTx) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	rows, err := t.tx.QueryContext(ctx, query, args...)
	if err != nil {
		return explainTxDone(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func explainTxDone(err error) error {
	if errors.Is(err, sql.ErrTxDone) {
		return fmt.Errorf("%w: call this before tx.Commit, on the transaction that holds your changes (%w)",
			ErrNotInTransaction, err)
	}
	return err
}
