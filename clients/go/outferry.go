// Package outferry writes outbox events, and handles each of them once, in a transaction that you own.
//
// Nothing here opens a connection, commits, or rolls back more than its own savepoint.
package outferry

import "errors"

// The errors of this package wrap one of these, or an error of the database library. Test for them with
// [errors.Is].
var (
	// ErrNotInTransaction means that the write would have committed apart from the caller's own changes.
	ErrNotInTransaction = errors.New("outferry: not in a transaction")

	// ErrInvalidEvent means that an event or a message cannot be stored as it is. Nothing was written, and
	// the transaction stays usable.
	ErrInvalidEvent = errors.New("outferry: invalid event")

	// ErrVersionGap means that an earlier version of the key has yet to be handled. Do not acknowledge the
	// message.
	ErrVersionGap = errors.New("outferry: version gap")
)
