package format

import (
	"encoding/binary"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// test/debezium compares every type with Debezium itself. Here are the values that it cannot vouch for, and one of each kind.

var debezium = Debezium{Name: "prod", BigintAsString: true}

func day(kind row.Kind, year, month, day int) row.Value {
	return row.Value{Kind: kind, Num: uint64(row.NewCalendar(year, month, day, 0, 0, 0, 0))}
}

func point(x, y float64) row.Value {
	le := binary.LittleEndian
	wkb := le.AppendUint64(le.AppendUint64([]byte{1, 1, 0, 0, 0}, math.Float64bits(x)), math.Float64bits(y))
	return row.Value{Kind: row.Geometry, Bytes: wkb}
}

var debeziumValues = []struct {
	column row.Column
	value  row.Value
	want   string
}{
	{row.Column{Type: row.TypeBigInt}, row.Value{Kind: row.Uint, Num: math.MaxUint64}, `-1`},
	{row.Column{Type: row.TypeTinyInt}, row.Value{Kind: row.Int, Num: 1}, `1`},
	{row.Column{Type: row.TypeBit, Length: 1}, row.Value{Kind: row.Uint, Num: 1}, `true`},
	{row.Column{Type: row.TypeBit, Length: 9}, row.Value{Kind: row.Uint, Num: 256}, `"AAE="`},
	{row.Column{}, row.Value{Kind: row.Float32, Num: uint64(math.Float32bits(1.1))}, `1.1`},
	{row.Column{}, row.Value{Kind: row.Float64, Num: math.Float64bits(-1e-100)}, `-1.0E-100`},
	{row.Column{Type: row.TypeDate}, day(row.Date, 1969, 12, 31), `-1`},
	{row.Column{Type: row.TypeDate}, day(row.Date, 0, 0, 0), `0`},
	{row.Column{Type: row.TypeDate, Nullable: true}, day(row.Date, 2026, 2, 31), `null`},
	{row.Column{Scale: 4}, day(row.DateTime, 1970, 1, 2), `86400000000`},
	{row.Column{Scale: 2}, day(row.Timestamp, 2026, 12, 25), `"2026-12-25T00:00:00.00Z"`},
	{row.Column{}, row.Value{Kind: row.Set, Bytes: []byte(",a,b")}, `"a,b"`},
	{row.Column{}, row.Value{Kind: row.JSON, Bytes: []byte(`["a",1e100]`)}, `"[\"a\",1e100]"`},
	{row.Column{Point: true}, point(1, -2.5), `{"x":1.0,"y":-2.5,"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAATA","srid":null}`},
	{row.Column{Point: true}, row.Value{Kind: row.Geometry}, `{"wkb":"","srid":null}`},
	{row.Column{}, row.Value{Kind: row.Vector, Bytes: []byte{0, 0, 0x80, 0x3f, 0, 0, 0, 0}}, `[1.0,0.0]`},
}

func TestDebeziumValuesWithoutAllocating(t *testing.T) {
	out := make([]byte, 0, 4096)
	m := meta
	m.Origin = &Origin{File: strings.Repeat("binlog", 20)}
	for _, c := range debeziumValues {
		table := debezium.Table(&row.Table{Columns: []row.Column{c.column}})
		values := []row.Value{c.value}
		var err error
		allocations := testing.AllocsPerRun(10, func() { out, err = table.AppendRow(out[:0], m, row.Insert, nil, values) })
		if want := `{"before":null,"after":{"":` + c.want + `},`; err != nil || allocations > 0 || !strings.HasPrefix(string(out), want) {
			t.Errorf("got %s, %v with %v allocations; want %s", out, err, allocations, c.want)
		}
		streamed, err := table.StreamRow(nil, m, row.Insert, nil, values, Keep)
		if want := `{"before":null,"after":{"":` + c.want + `},`; err != nil || !strings.HasPrefix(string(streamed), want) {
			t.Errorf("in pieces, got %s, %v; want %s", streamed, err, c.want)
		}
	}
}

func TestDebeziumRefusesWhatJSONCannotSay(t *testing.T) {
	table := debezium.Table(&row.Table{Columns: []row.Column{{Point: true}}})
	for _, v := range []row.Value{point(0, math.NaN()), {Kind: row.Float64, Num: math.Float64bits(math.Inf(1))}} {
		if got, err := table.AppendRow([]byte(">"), meta, row.Delete, []row.Value{v}, nil); err == nil || string(got) != ">" {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestDebeziumEnvelopesWithoutRows(t *testing.T) {
	const head = `{"before":null,"after":null,"source":{"version":"3.7.1.Final","connector":"mysql","name":"prod","ts_ms":1798217809120,` +
		`"snapshot":"false","db":"a","sequence":null,"ts_us":1798217809120000,"ts_ns":1798217809120000000,"table":"b","server_id":1,` +
		`"gtid":"u:23","file":"binlog.000002","pos":3,"row":4,"thread":null,"query":null},"transaction":null,"op":`
	now := regexp.MustCompile(`,"ts_ms":\d{13},"ts_us":\d{16},"ts_ns":\d{19}`)
	m := meta
	m.Time = m.Time.Truncate(time.Microsecond)
	m.Origin = &Origin{Server: 1, File: "binlog.000002", Offset: 3, Row: 4}
	truncate := debezium.MarkCommit(debezium.AppendStatement(nil, m, Statement{Op: row.Truncate, DB: "a", Table: "b", SQL: "TRUNCATE b"}))
	same(t, now.ReplaceAll(truncate, nil), head+`"t"}`)
	pointer := debezium.AppendPointer(nil, m, Pointer{Op: row.Update, DB: "a", Table: "b", Key: []byte("{}"), Bucket: "big", Name: "n"})
	same(t, now.ReplaceAll(pointer, nil), head+`"u","object":{"bucket":"big","name":"n"}}`)
}
