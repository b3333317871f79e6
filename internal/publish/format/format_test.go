package format

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/row"
)

// The row package's tests take every column type through here from real servers.

var meta = Meta{ID: []byte("u:23/0"), GTID: []byte("u:23"), Time: time.Date(2026, 12, 26, 0, 56, 49, 120000999, time.FixedZone("", 8*3600))}

const stamp = `"gtid":"u:23","ts":"2026-12-25T16:56:49.120000Z"`

func orders(key ...int) *Table {
	return Binlogd{}.Table(&row.Table{DB: "shop", Name: "orders", Key: key, Columns: []row.Column{{Name: "id"}, {Name: "status"}}})
}

func order(status string) []row.Value {
	return []row.Value{{Kind: row.Int, Num: 7}, {Kind: row.Text, Bytes: []byte(status)}}
}

func same(t *testing.T, got []byte, want string) {
	t.Helper()
	if string(got) != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestNew(t *testing.T) {
	for name, want := range map[string]Encoder{
		config.FormatBinlogd:  Binlogd{BigintAsString: true},
		config.FormatDebezium: debezium,
		"unheard of":          nil,
	} {
		c := config.Config{Env: "prod"}
		c.NATS.Format = name
		c.NATS.BigintAsString = true
		if got, err := New(c); got != want || (err != nil) != (want == nil) {
			t.Errorf("%s: got %#v, %v; want %#v", name, got, err, want)
		}
	}
}

func TestRowEvents(t *testing.T) {
	const (
		before = `,"before":{"id":7,"status":"new"}`
		after  = `,"after":{"id":7,"status":"paid"}`
	)
	for op, rows := range map[row.Op]string{
		row.Insert: after,
		row.Read:   after,
		row.Delete: before,
		row.Update: before + after + `,"changed":["status"]`,
	} {
		head := `>{"id":"u:23/0","op":"` + op.String() + `","db":"shop","table":"orders",` + stamp
		for table, key := range map[*Table]string{orders(0): `,"key":{"id":7}`, orders(): ""} {
			got, err := table.AppendRow([]byte(">"), meta, op, order("new"), order("paid"))
			if err != nil {
				t.Fatal(err)
			}
			same(t, got, head+key+rows+"}")

			got, err = table.AppendKey([]byte(">"), op, order("new"), order("paid"))
			if err != nil {
				t.Fatal(err)
			}
			same(t, got, ">"+strings.TrimPrefix(key, `,"key":`))
		}
	}
}

func TestBigintAsString(t *testing.T) {
	table := Binlogd{BigintAsString: true}.Table(&row.Table{Key: []int{0, 1}, Columns: []row.Column{
		{Name: "a", Type: row.TypeBigInt}, {Name: "b", Type: row.TypeBigInt, Unsigned: true}, {Name: "c", Type: row.TypeBigInt},
		{Name: "d", Type: row.TypeInt}, {Name: "e", Type: row.TypeBit, Length: 53}, {Name: "f", Type: row.TypeBit, Length: 54},
	}})
	values := []row.Value{
		{Kind: row.Int, Num: 1 << 63}, {Kind: row.Uint, Num: math.MaxUint64}, {Kind: row.Null},
		{Kind: row.Int, Num: 1}, {Kind: row.Uint, Num: 2}, {Kind: row.Uint, Num: 3},
	}
	got, err := table.AppendRow(nil, meta, row.Insert, nil, values)
	const key = `"a":"-9223372036854775808","b":"18446744073709551615"`
	if want := `"key":{` + key + `},"after":{` + key + `,"c":null,"d":1,"e":2,"f":"3"}}`; err != nil || !strings.HasSuffix(string(got), want) {
		t.Errorf("got %s, %v; want it to end in %s", got, err, want)
	}
	same(t, table.AppendKeyValues(nil, nil, values), "-9223372036854775808,18446744073709551615")
}

func TestUpdateThatChangesNothing(t *testing.T) {
	got, err := orders().AppendRow(nil, meta, row.Update, order("new"), order("new"))
	if err != nil || !strings.HasSuffix(string(got), `,"changed":[]}`) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBadRowsLeaveTheBufferAlone(t *testing.T) {
	infinite := []row.Value{{Kind: row.Float64, Num: math.Float64bits(math.Inf(-1))}, {Kind: row.Null}}
	for want, values := range map[string][]row.Value{
		`column "id": it holds NaN or an infinity`: infinite,
		"does not have the table's 2 columns":      infinite[:1],
	} {
		for _, op := range []row.Op{row.Insert, row.Delete} {
			got, err := orders().AppendRow([]byte(">"), meta, op, values, values)
			key, keyErr := orders(0).AppendKey([]byte(">"), op, values, values)
			same(t, append(got, key...), ">>")
			if err == nil || keyErr == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want errors with %q, got %v and %v", want, err, keyErr)
			}
		}
	}
}

func TestStatements(t *testing.T) {
	for want, s := range map[string]Statement{
		`"truncate","db":"a","table":"b",` + stamp: {Op: row.Truncate, DB: "a", Table: "b"},
		`"ddl","db":"a\"","table":"",` + stamp + `,"action":"drop","sql":"DROP\nDATABASE ` + "\uFFFD" + `"`: {
			Op: row.DDL, DB: `a"`, Action: "drop", SQL: "DROP\nDATABASE \xff",
		},
		`"ddl","db":"a","table":"b",` + stamp + `,"action":"rename","sql":"…","from":{"db":"c","table":"d"}`: {
			Op: row.DDL, DB: "a", Table: "b", Action: "rename", SQL: "…", FromDB: "c", FromTable: "d",
		},
	} {
		same(t, Binlogd{}.AppendStatement([]byte(">"), meta, s), `>{"id":"u:23/0","op":`+want+"}")
	}
}

func TestPointer(t *testing.T) {
	p := Pointer{Op: row.Insert, DB: "a", Table: "b", Key: []byte(`{"id":7}`), Bucket: "big", Name: "u:23/0"}
	same(t, Binlogd{}.AppendPointer(nil, meta, p),
		`{"id":"u:23/0","op":"insert","db":"a","table":"b",`+stamp+`,"key":{"id":7},"object":{"bucket":"big","name":"u:23/0"}}`)

	p.Op, p.Key = row.Read, nil
	same(t, Binlogd{}.AppendPointer(nil, Meta{ID: []byte("s"), Time: meta.Time}, p),
		`{"id":"s","op":"read","db":"a","table":"b","ts":"2026-12-25T16:56:49.120000Z","object":{"bucket":"big","name":"u:23/0"}}`)
}

func TestMarkCommit(t *testing.T) {
	const event = `{"after":{}}`
	for spare := range CommitSize + 1 {
		buffer := append(make([]byte, 0, len(event)+spare), event...)
		got := Binlogd{}.MarkCommit(buffer)
		same(t, got, `{"after":{},"commit":true}`)
		if inPlace := &got[0] == &buffer[0]; inPlace != (spare == CommitSize) {
			t.Errorf("with %d bytes to spare, in place: %v", spare, inPlace)
		}
	}
}
