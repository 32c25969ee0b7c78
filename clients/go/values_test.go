package outferry

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"
)

type orderID int32

func (orderID) String() string { return "not the number" }

func TestKeysBecomeText(t *testing.T) {
	number := 7
	for want, key := range map[string]any{
		"ORD-1":                                "ORD-1",
		"-9223372036854775808":                 int64(math.MinInt64),
		"18446744073709551615":                 uint64(math.MaxUint64),
		"5":                                    orderID(5),
		"7":                                    &number,
		"8":                                    sql.NullInt32{Int32: 8, Valid: true},
		"9":                                    big.NewInt(9),
		"::1":                                  netip.IPv6Loopback(),
		"ab000000-0000-0000-0000-0000000000cd": [16]byte{0: 0xab, 15: 0xcd},
	} {
		if got, isSet, err := identifier("key", key); got != want || !isSet || err != nil {
			t.Errorf("%T gave %q, %v, %v", key, got, isSet, err)
		}
	}
	for _, key := range []any{nil, (*int)(nil), sql.NullString{}, &sql.NullInt64{}} {
		if _, isSet, err := identifier("key", key); isSet || err != nil {
			t.Errorf("%T gave %v, %v", key, isSet, err)
		}
	}
	for _, key := range []any{1.5, true, struct{ ID int }{1}, []byte("a"), "\xff"} {
		if _, _, err := identifier("key", key); !errors.Is(err, ErrInvalidEvent) {
			t.Errorf("%T gave %v", key, err)
		}
	}
}

func TestPayloadsKeepEveryDigit(t *testing.T) {
	type order struct {
		sync.Mutex
		ID    int64
		Total json.Number
		Large big.Int
		At    time.Time
		Note  string
		Empty struct{}
		Cause error `json:"-"`
	}
	payload := &order{
		ID: math.MaxInt64, Total: "0.10000000000000000000001", Note: "<é\ufffd>", Cause: errors.New("unseen"),
		At: time.Date(2026, 1, 2, 3, 4, 5, 123456789, time.UTC),
	}
	payload.Large.Lsh(big.NewInt(1), 70)
	want := `{"ID":9223372036854775807,"Total":0.10000000000000000000001,"Large":1180591620717411303424,` +
		`"At":"2026-01-02T03:04:05.123456789Z","Note":"<é` + "\ufffd" + `>","Empty":{}}`
	if got, kind, err := (Publisher{}).encodePayload(payload); string(got) != want || kind != jsonType {
		t.Errorf("got %s as %s, %v", got, kind, err)
	}
}

func TestPayloadsThatJSONWouldLoseAreRefused(t *testing.T) {
	type hidden struct{ total int }
	for _, payload := range []any{
		math.NaN(),
		make(chan int),
		"\xff",
		hidden{1},
		[]any{map[string]any{"order": &hidden{1}}},
		struct{ Total big.Int }{*big.NewInt(1)}, // its MarshalJSON needs a pointer
		struct{ Cause error }{errors.New("declined")},
		struct{ Name string }{"\xff"},
		map[string]int{"\xff": 1},
	} {
		if got, _, err := (Publisher{}).encodePayload(payload); !errors.Is(err, ErrInvalidEvent) {
			t.Errorf("%T gave %s, %v", payload, got, err)
		}
	}
}

func TestASerializerGetsOnlyWhatIsNotEncodedYet(t *testing.T) {
	publisher := Publisher{ContentType: "text/x-own", Marshal: func(payload any) ([]byte, error) {
		if payload == 0 {
			return nil, nil
		}
		return []byte("own"), nil
	}}
	for _, each := range []struct {
		payload    any
		want, kind string
	}{
		{1, "own", "text/x-own"},
		{0, "", "text/x-own"},
		{"1", "1", jsonType},
		{json.RawMessage("[ 1 ]"), "[ 1 ]", jsonType},
		{[]byte(nil), "", binaryType},
	} {
		got, kind, err := publisher.encodePayload(each.payload)
		if got == nil || string(got) != each.want || kind != each.kind {
			t.Errorf("%#v gave %#v as %s, %v", each.payload, got, kind, err)
		}
	}
}
