package row_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/publish/format"
)

// To record again, with BINLOGD_TEST_MYSQLD naming MySQL 9 and then MariaDB:
//
//	go test -run TestAgainstServer -record mysql
//	go test -run TestAgainstServer -record mariadb
var record = flag.String("record", "", "after TestAgainstServer passes, save a sample of its events as testdata/`NAME`.jsonl")

// sample is a rows event from a real server, with the JSON that agreed with SELECT.
type sample struct {
	Name    string
	Dialect row.Dialect
	logged
	Events []json.RawMessage
}

// keepSample keeps one small event of each table, but every partial update of a few.
func (s *source) keepSample(t *testing.T, l logged, events []string) {
	if *record == "" {
		return
	}
	_, table, err := row.TableName(l.TableMap)
	check(t, err)
	if _, err := row.ParseTable(l.TableMap, s.dialect); err != nil {
		return // it needs the catalogue
	}
	name := string(table)
	seen := slices.ContainsFunc(s.samples, func(k sample) bool { return k.Name == name && (k.Op == l.Op || l.Op == row.Update) })
	large := len(l.TableMap)+len(l.Body) > 1500 || len(strings.Join(events, "")) > 4000
	if seen && (!l.Partial || name != "patched") || l.Op == row.Delete || large {
		return
	}
	k := sample{Name: name, logged: l, Dialect: row.Dialect{MariaDB: s.MariaDB, Charsets: maps.Clone(s.dialect.Charsets)}.WrittenBy(s.version)}
	// Keep only the collations that the table needs.
	for id, charset := range s.dialect.Charsets {
		delete(k.Dialect.Charsets, id)
		if _, err := row.ParseTable(l.TableMap, k.Dialect); err != nil {
			k.Dialect.Charsets[id] = charset
		}
	}
	for _, e := range events {
		k.Events = append(k.Events, json.RawMessage(e))
	}
	s.samples = append(s.samples, k)
}

func (s *source) record(t *testing.T) {
	if *record == "" || t.Failed() {
		return
	}
	var lines []byte
	for _, k := range s.samples {
		lines = append(append(lines, marshal(t, k)...), '\n')
	}
	check(t, os.WriteFile(filepath.Join("testdata", *record+".jsonl"), lines, 0o644))
}

func samples(t testing.TB) (all []sample) {
	for _, server := range []string{"mysql", "mariadb"} {
		data, err := os.ReadFile(filepath.Join("testdata", server+".jsonl"))
		check(t, err)
		for line := range bytes.Lines(data) {
			var k sample
			check(t, json.Unmarshal(line, &k))
			k.Name = server + "/" + k.Name
			all = append(all, k)
		}
	}
	return all
}

func sampleNamed(t testing.TB, name string) sample {
	all := samples(t)
	return all[slices.IndexFunc(all, func(k sample) bool { return k.Name == name })]
}

// pipeline decodes and formats one event again and again, as a run would.
type pipeline struct {
	sample
	table  *row.Table
	format *format.Table
	rows   *row.Rows
	out    []byte
}

func newPipeline(t testing.TB, k sample, rows *row.Rows) *pipeline {
	// The table must not point into the map.
	tableMap := bytes.Clone(k.TableMap)
	table, err := row.ParseTable(tableMap, k.Dialect)
	check(t, err)
	clear(tableMap)
	return pipelineOf(k, table, rows)
}

func pipelineOf(k sample, table *row.Table, rows *row.Rows) *pipeline {
	return &pipeline{sample: k, table: table, format: format.Binlogd{}.Table(table), rows: rows}
}

func (p *pipeline) run() error {
	err := p.rows.Reset(p.table, p.Op, p.Partial, p.Body)
	for p.out = p.out[:0]; err == nil && p.rows.Next(); {
		p.out, err = p.format.AppendRow(p.out, meta, p.Op, p.rows.Before(), p.rows.After())
	}
	if err != nil {
		return err
	}
	return p.rows.Err()
}

func TestRecordedEventsDecodeWithoutAllocating(t *testing.T) {
	var rows row.Rows // shared, so that anything left over from another table shows
	for _, k := range samples(t) {
		p := newPipeline(t, k, &rows)
		if n := testing.AllocsPerRun(10, func() { check(t, p.run()) }); n > 0 {
			t.Errorf("%s: %v allocations an event", k.Name, n)
		}
		if want := slices.Concat(k.Events...); !bytes.Equal(p.out, want) {
			t.Errorf("%s:\n got %s\nwant %s", k.Name, p.out, want)
		}
	}
}

// An event may be cut between rows and still be whole, but no cut may give a wrong row.
func TestCutEventsGiveNoWrongRow(t *testing.T) {
	for _, k := range samples(t) {
		p := newPipeline(t, k, new(row.Rows))
		want := slices.Concat(k.Events...)
		for n := range len(k.Body) {
			p.Body = k.Body[:n]
			err := p.run()
			if !bytes.HasPrefix(want, p.out) || len(p.out) == len(want) {
				t.Fatalf("%s, cut to %d bytes, gives %s", k.Name, n, p.out)
			}
			if err != nil && !strings.Contains(err.Error(), "excluding the table") {
				t.Fatalf("%s: no remedy in %v", k.Name, err)
			}
		}
	}
}

func FuzzEvent(f *testing.F) {
	charsets := map[uint64]string{}
	for _, k := range samples(f) {
		maps.Copy(charsets, k.Dialect.Charsets)
		f.Add(k.TableMap, k.Body, uint8(k.Op), k.Partial, k.Dialect.MariaDB)
	}
	f.Fuzz(func(t *testing.T, tableMap, body []byte, op uint8, partial, mariaDB bool) {
		survives(t, logged{tableMap, row.Op(op), partial, body}, row.Dialect{MariaDB: mariaDB, Charsets: charsets})
	})
}

// FuzzJSON spends all its changes on documents and diffs, with the framing kept right.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(nestedArrays(3)), []byte("\x01\x07$[0][1]\x03\x05\x01\x00"))
	f.Add([]byte("\x00\x01\x00\x0c\x00\x0b\x00\x01\x00\x05\x01\x00a"), []byte("\x00\x0b$.\"\\u0061\"\x03\x0c\x01x\x02\x03$.a"))
	f.Add([]byte("\x0f\xf6\x04\x03\x02\x81\x32"), []byte("\x00\x01$\x0b\x0f\x0b\x08\x00\x00\x00\x00\x10\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, doc, diffs []byte) {
		survives(t, partialUpdate(string(doc), string(diffs)), row.Dialect{})
	})
}

// survives checks that any input gives an error or valid JSON, in memory that is in proportion to it.
func survives(t *testing.T, l logged, d row.Dialect) {
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	events, _ := l.publish(d)
	runtime.ReadMemStats(&end)
	for _, e := range events {
		if !json.Valid([]byte(e)) || !utf8.ValidString(e) {
			t.Fatalf("not JSON in UTF-8: %q", e)
		}
	}
	// Each row repeats the table's names; deflate gains at most 1,032 times; character sets are built once.
	limit := 4<<20 + (len(l.Body)+1)*(len(l.TableMap)+2000)*50
	if used := end.TotalAlloc - start.TotalAlloc; used > uint64(limit) {
		t.Fatalf("%d bytes allocated for %d of input", used, len(l.TableMap)+len(l.Body))
	}
}

func benchmarkSample(b *testing.B, name string) *pipeline {
	b.ReportAllocs()
	return newPipeline(b, sampleNamed(b, name), new(row.Rows))
}

// BenchmarkOrder takes one row of ten mixed columns through each stage.
func BenchmarkOrder(b *testing.B) {
	b.Run("parse table", func(b *testing.B) {
		for p := benchmarkSample(b, "mysql/orders"); b.Loop(); {
			if _, err := row.ParseTable(p.TableMap, p.Dialect); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("decode", func(b *testing.B) {
		for p := benchmarkSample(b, "mysql/orders"); b.Loop(); {
			if p.rows.Reset(p.table, p.Op, false, p.Body) != nil || !p.rows.Next() {
				b.Fatal(p.rows.Err())
			}
		}
	})
	b.Run("decode and format", func(b *testing.B) {
		for p := benchmarkSample(b, "mysql/orders"); b.Loop(); {
			if err := p.run(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
