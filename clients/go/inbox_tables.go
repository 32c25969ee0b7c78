package outferry

import "context"

// The answers of the version guard, as outferry.inbox_version spells them.
const (
	verdictNext  = "next"
	verdictStale = "stale"
	verdictGap   = "gap"
)

const (
	insertClaim   = "INSERT INTO outferry_inbox (consumer, id) VALUES (?, ?) "
	insertVersion = "INSERT INTO outferry_inbox_versions (consumer, `key`, version) VALUES (?, ?, ?) "
	whereKey      = " WHERE consumer = ? AND `key` = ?"
)

// inboxTables runs one consumer's statements on the inbox's two tables.
type inboxTables struct {
	session
	consumer string
	prefix   string // goes before each statement on MySQL and SQLite
}

func openInboxTables(ctx context.Context, s session, consumer string) inboxTables {
	return inboxTables{session: s, consumer: consumer, prefix: s.latestRowsPrefix(ctx)}
}

func (t inboxTables) claim(ctx context.Context, id string) (isFirst bool, err error) {
	if t.dialect == PostgreSQL {
		err = t.read(ctx, &isFirst, "SELECT outferry.inbox_claim($1, $2::text)", t.consumer, id)
		return isFirst, err
	}
	onConflict := "ON CONFLICT DO NOTHING"
	if t.dialect == MySQL {
		onConflict = "ON DUPLICATE KEY UPDATE duplicates = duplicates + 1"
	}
	affected, err := t.Exec(ctx, t.prefix+insertClaim+onConflict, t.consumer, id)
	return affected == 1, err
}

// advanceVersion moves the key to the version only if that is its next.
func (t inboxTables) advanceVersion(ctx context.Context, key string, version int64) (verdict string, err error) {
	if t.dialect == PostgreSQL {
		err = t.read(ctx, &verdict, "SELECT outferry.inbox_version($1, $2, $3)", t.consumer, key, version)
		return verdict, err
	}
	// Creates the key's row if it is missing, and locks it.
	if err := t.raiseVersion(ctx, key, 0); err != nil {
		return "", err
	}
	query := t.prefix + "SELECT version FROM outferry_inbox_versions" + whereKey
	if t.dialect == MySQL {
		query += " FOR UPDATE" // or MySQL would read from the transaction's snapshot
	}
	var last int64
	switch err := t.read(ctx, &last, query, t.consumer, key); {
	case err != nil:
		return "", err
	case version <= last:
		return verdictStale, nil
	case version > last+1:
		return verdictGap, nil
	}
	return verdictNext, t.raiseVersion(ctx, key, version)
}

// raiseVersion moves the key up to the version, and never down.
func (t inboxTables) raiseVersion(ctx context.Context, key string, version int64) error {
	switch t.dialect {
	case PostgreSQL:
		return t.run(ctx, `INSERT INTO outferry.inbox_versions AS v (consumer, key, version) VALUES ($1, $2, $3)
			ON CONFLICT (consumer, key) DO UPDATE SET version = greatest(v.version, excluded.version)`,
			t.consumer, key, version)
	case MySQL:
		return t.run(ctx, t.prefix+insertVersion+"ON DUPLICATE KEY UPDATE version = greatest(version, ?)",
			t.consumer, key, version, version)
	}
	return t.run(ctx, insertVersion+"ON CONFLICT (consumer, `key`) DO UPDATE SET version = max(version, ?)",
		t.consumer, key, version, version)
}
