package outferry

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"
)

// Dialect is the kind of database that a transaction runs on.
type Dialect string

// The supported databases. MySQL stands for MariaDB too.
const (
	PostgreSQL Dialect = "postgresql"
	MySQL      Dialect = "mysql"
	SQLite     Dialect = "sqlite"
)

// Tx adapts a database library's open transaction. [SQL] makes one for database/sql; implement it for any
// other library.
//
// Placeholders are $1, $2 and so on for PostgreSQL, and ? otherwise. An argument is nil, a string, a []byte,
// an int64 or a bool. Once the transaction has ended, Exec and Query must run nothing, and return an error
// that wraps [ErrNotInTransaction].
type Tx interface {
	// Dialect names the database. It is called before any statement, and returns an error that wraps
	// [ErrNotInTransaction] if the adapter was given something other than a transaction.
	Dialect() (Dialect, error)

	// Exec runs a statement, and returns how many rows it affected.
	Exec(ctx context.Context, sql string, args ...any) (int64, error)

	// Query runs a statement, and calls each for every row of its result until that fails.
	Query(ctx context.Context, each func(Row) error, sql string, args ...any) error
}

// Row is one row of a result. Scan works as it does in database/sql.
type Row interface {
	Scan(destinations ...any) error
}

// undoTimeout limits the rollback to a savepoint, which runs even if the caller's context has ended.
const undoTimeout = 30 * time.Second

var savepointNumber atomic.Int64

// session is a transaction that was open at the start of the current call.
type session struct {
	Tx
	dialect Dialect
}

func open(ctx context.Context, tx Tx) (session, error) {
	if tx == nil {
		return session{}, fmt.Errorf("%w: the transaction is nil", ErrNotInTransaction)
	}
	dialect, err := tx.Dialect()
	s := session{tx, dialect}
	switch {
	case err != nil || dialect == PostgreSQL:
		return s, err
	case dialect == MySQL:
		return s, s.checkOpenOnMySQL(ctx)
	case dialect == SQLite:
		return s, s.checkOpenOnSQLite(ctx)
	}
	return s, fmt.Errorf("outferry: the database %q is not supported", dialect)
}

// checkOpenOnMySQL notices a transaction that a deadlock or DDL has ended. Go's drivers do not, and go on
// in autocommit mode, where a savepoint is forgotten at once.
func (s session) checkOpenOnMySQL(ctx context.Context) error {
	if err := s.run(ctx, "SAVEPOINT outferry_open"); err != nil {
		return err
	}
	err := s.run(ctx, "RELEASE SAVEPOINT outferry_open")
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: the server has ended it, as after a deadlock; roll back and begin again (%w)",
			ErrNotInTransaction, err)
	}
	return err
}

// checkOpenOnSQLite notices a transaction that SQLite has rolled back, as it does for an interrupted write
// or a full disk. BEGIN succeeds only then. Any other cause of its failure also fails the next statement.
func (s session) checkOpenOnSQLite(ctx context.Context) error {
	if s.run(ctx, "BEGIN") != nil {
		return nil
	}
	ended := fmt.Errorf("%w: SQLite has rolled it back after an error; roll back and begin again",
		ErrNotInTransaction)
	return errors.Join(ended, s.run(context.WithoutCancel(ctx), "ROLLBACK"))
}

func (s session) run(ctx context.Context, sql string, args ...any) error {
	_, err := s.Exec(ctx, sql, args...)
	return err
}

// read stores the value of a query that gives one row of one column.
func (s session) read(ctx context.Context, destination any, sql string, args ...any) error {
	found := false
	err := s.Query(ctx, func(row Row) error {
		found = true
		return row.Scan(destination)
	}, sql, args...)
	if err == nil && !found {
		return fmt.Errorf("outferry: no row came from %s", sql)
	}
	return err
}

// latestRowsPrefix is what turns off MariaDB's snapshot isolation for one statement. With it on, waiting for a
// racing transaction would end in error 1020, and roll back this one.
func (s session) latestRowsPrefix(ctx context.Context) string {
	// MySQL ignores the comment. A MariaDB without the setting fails, which leaves the transaction usable.
	const query = "SELECT 0 /*M!100618 OR @@innodb_snapshot_isolation */"
	var isOn bool
	if s.dialect == MySQL && s.read(ctx, &isOn, query) == nil && isOn {
		return "SET STATEMENT innodb_snapshot_isolation = OFF FOR "
	}
	return ""
}

// atomically undoes the writes of work if it fails or panics.
func (s session) atomically(ctx context.Context, work func() error) error {
	savepoint := "SAVEPOINT outferry_" + strconv.FormatInt(savepointNumber.Add(1), 10)
	if err := s.run(ctx, savepoint); err != nil {
		return err
	}
	released := false
	defer func() {
		if released {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		// If this fails, the whole transaction is gone, and the first error says why.
		if s.run(ctx, "ROLLBACK TO "+savepoint) == nil {
			_ = s.run(ctx, "RELEASE "+savepoint)
		}
	}()
	if err := work(); err != nil {
		return err
	}
	err := s.run(ctx, "RELEASE "+savepoint)
	released = err == nil
	return err
}
