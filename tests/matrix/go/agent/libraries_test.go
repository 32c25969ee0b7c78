package main

import (
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"agent/steps"
	"outferry.invalid/outferry"
	"outferry.invalid/outferry/outferrygorm"
	"outferry.invalid/outferry/outferrytest"
)

// setUp opens the database that tests/matrix/test_go.py has prepared.
func setUp(t *testing.T) (*gorm.DB, outferrytest.Outbox) {
	db := steps.Must(gorm.Open(postgres.Open(os.Getenv("DATABASE_URL")), &gorm.Config{Logger: logger.Discard}))
	return db, outferrytest.New(t, steps.Must(db.DB()), outferry.PostgreSQL)
}

type Parcel struct {
	ID      uint
	Refuses bool
}

var errRefused = errors.New("refused")

func (p *Parcel) AfterCreate(tx *gorm.DB) error {
	_, err := outferry.Publish(tx.Statement.Context, outferrygorm.Tx(tx), outferry.Event{Topic: "t", Key: p.ID})
	if err == nil && p.Refuses {
		return errRefused
	}
	return err
}

func TestAHookPublishesOnlyInGormsOwnTransaction(t *testing.T) {
	db, outbox := setUp(t)
	steps.Must(0, db.AutoMigrate(&Parcel{}))
	steps.Must(0, db.Create(&Parcel{ID: 1}).Error)
	if err := db.Create(&Parcel{ID: 2, Refuses: true}).Error; !errors.Is(err, errRefused) {
		t.Errorf("a failing hook gave %v", err)
	}
	bare := db.Session(&gorm.Session{SkipDefaultTransaction: true})
	if err := bare.Create(&Parcel{ID: 3}).Error; !errors.Is(err, outferry.ErrNotInTransaction) {
		t.Errorf("SkipDefaultTransaction gave %v", err)
	}
	if err := db.Session(&gorm.Session{DryRun: true}).Create(&Parcel{ID: 4}).Error; err == nil {
		t.Error("DryRun published")
	}
	if events := outbox.Published(); len(events) != 1 || events[0].Key != "1" {
		t.Errorf("published %+v", events)
	}
}

func TestTheLibrariesOwnTypesAreKeysAndPayloads(t *testing.T) {
	db, outbox := setUp(t)
	const text, digits = "0b7a3c52-6f0e-4c1d-9a55-3e1f0d2c4b6a", "12345678901234567890.123456789012345678"
	id := uuid.MustParse(text)
	payload := []any{id, decimal.RequireFromString(digits), int64(math.MaxInt64)}
	var events []outferry.Event
	for _, key := range []any{
		id, &id, pgtype.UUID{Bytes: id, Valid: true}, pgtype.Int8{Int64: 7, Valid: true}, uuid.NullUUID{},
	} {
		events = append(events, outferry.Event{Topic: "t", Key: key, ID: id, Payload: payload})
	}
	steps.Must(0, db.Transaction(func(tx *gorm.DB) error {
		_, err := outferry.PublishBatch(t.Context(), outferrygorm.Tx(tx), events)
		return err
	}))
	var keys []string
	for _, event := range outbox.Published() {
		keys = append(keys, event.Key)
		if want := `["` + text + `","` + digits + `",9223372036854775807]`; event.ID != text || string(event.Payload) != want {
			t.Errorf("published %s with %s", event.ID, event.Payload)
		}
	}
	if !slices.Equal(keys, []string{text, text, text, "7", ""}) {
		t.Errorf("the keys are %q", keys)
	}
}
