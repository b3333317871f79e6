package handler

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

func decodeText[Row any](text string) (Row, error) {
	d, err := decoderFor[Row](&rowReader{zone: time.FixedZone("", 8*3600)})
	if err != nil {
		return *new(Row), err
	}
	row, _, err := d.decode(json.RawMessage(text))
	return row, err
}

func TestRowsFitTheirFields(t *testing.T) {
	type base struct{ UserID uint64 }
	type all struct {
		base
		Least  *int64
		Text   string `json:"名"`
		Digits string
		Price  float64
		Paid   bool
		Blob   []byte
		Set    []string
		Doc    map[string]any
		Null   *string
		Absent int `json:",omitempty"`
		Mine   int `json:"-"`
	}
	least := int64(-1 << 63)
	want := all{base{1<<64 - 1}, &least, "订单", "9007199254740993", 19.9, true, []byte{1}, []string{"a"},
		map[string]any{"n": json.Number("9007199254740993")}, nil, 0, 0}
	for _, quote := range []string{"", `"`} { // as without and with nats.bigint_as_string
		got, err := decodeText[all](strings.ReplaceAll(`{"user_id":'18446744073709551615',"least":'-9223372036854775808',"名":"订单",
			"digits":'9007199254740993',"price":"19.90","paid":1,"blob":"AQ==",
		"set":["a"],"doc":{"n":9007199254740993},"null":null,"mine":1}`, "'", quote))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestTimes(t *testing.T) {
	for text, want := range map[string]string{
		"2026-12-25T16:56:49.120Z": "2026-12-25T16:56:49.12Z",
		"2026-12-25T16:56:49.120":  "2026-12-25T16:56:49.12+08:00",
		"2026-12-25":               "2026-12-25T00:00:00+08:00",
		"0000-00-00T00:00:00Z":     "0001-01-01T00:00:00Z",
	} {
		if got, err := decodeText[struct{ At time.Time }](`{"at":"` + text + `"}`); err != nil || got.At.Format(time.RFC3339Nano) != want {
			t.Errorf("%s gave %v, %v", text, got.At, err)
		}
	}
}

func TestRowsThatDoNotFit(t *testing.T) {
	type small struct {
		N  int8
		At *time.Time
	}
	for text, want := range map[string]string{
		`{}`:                        "N of handler.small has no column",
		`{"n":null}`:                "cannot hold NULL",
		`{"n":2026}`:                "another type than int8",
		`{"n":"1.2026"}`:            "another type than int8",
		`{"n":1,"at":"2026-02-31"}`: "another type than *time.Time",
	} {
		if _, err := decodeText[small](text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "2026") {
			t.Errorf("%s gave %v, want %q and no value", text, err, want)
		}
	}
}
