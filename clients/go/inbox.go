package outferry

import (
	"cmp"
	"context"
	"fmt"
)

// Outcome says what [Inbox.HandleOnce] did. After any of them, commit and then acknowledge the message.
type Outcome string

// The outcomes. Stale needs [Inbox.Versioned].
const (
	Handled   Outcome = "handled"   // the handler ran
	Duplicate Outcome = "duplicate" // the consumer has had this id
	Stale     Outcome = "stale"     // the key is already at this version or past it
)

// Inbox records which messages one consumer has handled. Goroutines may share one.
type Inbox struct {
	// Consumer names the consumer. Each name has its own claims and versions.
	Consumer string

	// Versioned requires each message's version header to be its key's next. An older one is [Stale], and
	// a later one gives [ErrVersionGap].
	Versioned bool
}

// handledHeaders is the context key for the headers of the message whose handler is running.
type handledHeaders struct{}

// Claim records the id, and returns true the first time only. A racing duplicate waits for this transaction
// to end.
func (in Inbox) Claim(ctx context.Context, tx Tx, id string) (bool, error) {
	tables, err := in.open(ctx, tx, id)
	if err != nil {
		return false, err
	}
	return tables.claim(ctx, id)
}

// HandleOnce runs the handler unless the consumer has had this message. An error or a panic undoes the claim
// and the handler's writes. Events published with the handler's context continue the message's trace.
func (in Inbox) HandleOnce(
	ctx context.Context, tx Tx, message Message, handler func(context.Context) error,
) (Outcome, error) {
	tables, err := in.open(ctx, tx, message.ID)
	if err != nil {
		return "", err
	}
	var outcome Outcome
	err = tables.atomically(ctx, func() error {
		if outcome, err = in.admit(ctx, tables, message); err != nil || outcome != Handled {
			return err
		}
		return handler(context.WithValue(ctx, handledHeaders{}, message.Headers))
	})
	if err != nil {
		return "", err
	}
	return outcome, nil
}

// Skip records a message that was set aside as handled. If the message has a key and a version, the key
// moves up to that version, so that its later messages are no gap.
func (in Inbox) Skip(ctx context.Context, tx Tx, message Message) error {
	tables, err := in.open(ctx, tx, message.ID)
	if err != nil {
		return err
	}
	version, versionErr := versionOf(message)
	return tables.atomically(ctx, func() error {
		// A message may have been set aside for the very lack of a version.
		if _, err := tables.claim(ctx, message.ID); err != nil || versionErr != nil {
			return err
		}
		return tables.raiseVersion(ctx, message.Key, version)
	})
}

func (in Inbox) open(ctx context.Context, tx Tx, id string) (inboxTables, error) {
	s, err := open(ctx, tx)
	if err := cmp.Or(err, checkRequired("consumer", in.Consumer), checkRequired("id", id)); err != nil {
		return inboxTables{}, err
	}
	return openInboxTables(ctx, s, in.Consumer), nil
}

func (in Inbox) admit(ctx context.Context, tables inboxTables, message Message) (Outcome, error) {
	version, err := versionOf(message)
	if in.Versioned && err != nil {
		return "", err
	}
	isFirst, err := tables.claim(ctx, message.ID)
	switch {
	case err != nil:
		return "", err
	case !isFirst:
		return Duplicate, nil
	case !in.Versioned:
		return Handled, nil
	}
	verdict, err := tables.advanceVersion(ctx, message.Key, version)
	switch {
	case err != nil:
		return "", err
	case verdict == verdictNext:
		return Handled, nil
	case verdict == verdictStale:
		return Stale, nil
	}
	return "", fmt.Errorf("%w: event %q comes after a version of its key that %q has not handled",
		ErrVersionGap, message.ID, in.Consumer)
}

func versionOf(message Message) (int64, error) {
	version, err := parseVersion(message.Headers["version"])
	return version, cmp.Or(checkRequired("key", message.Key), err)
}
