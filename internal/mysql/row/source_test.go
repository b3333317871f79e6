package row_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	mysqlsource "github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// source is a server whose binlog file is read as it grows.
type source struct {
	*rig.MySQLServer
	dialect row.Dialect
	version string
	read    int64
	samples []sample
	// catalogue gives the definitions that the binlog lacks.
	catalogue *mysqlsource.Conn
}

func newSource(t *testing.T) *source {
	s := &source{read: 4, MySQLServer: rig.MySQL(t,
		"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--max-allowed-packet=64M", "--character-set-server=utf8mb4")}
	var err error
	s.catalogue, err = mysqlsource.Dial(t.Context(), config.Source{User: rig.User, Password: rig.Password, Timeout: rig.Patience}, s.Addr)
	check(t, err)
	t.Cleanup(s.catalogue.Close)
	s.version = s.Value(t, "SELECT @@version")
	s.dialect = row.Dialect{MariaDB: s.MariaDB, Charsets: map[uint64]string{}}.WrittenBy(s.version)
	view := "collations"
	if s.MariaDB && !strings.HasPrefix(s.version, "10.5") && !strings.HasPrefix(s.version, "10.6") {
		view = "collation_character_set_applicability" // only this has the ids of the uca1400 collations
	}
	for _, c := range s.Rows(t, "SELECT id AS id, character_set_name AS name FROM information_schema."+view) {
		id, err := strconv.ParseUint(c["id"], 10, 64)
		check(t, err)
		s.dialect.Charsets[id] = c["name"]
	}
	s.Exec(t, "CREATE DATABASE d")
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// logged is a rows event with its table map.
type logged struct {
	TableMap []byte
	Op       row.Op
	Partial  bool
	Body     []byte
}

// run executes statements in a lax session and returns what they logged.
func (s *source) run(t *testing.T, statements ...string) []logged {
	t.Helper()
	s.Exec(t, append([]string{"USE d", "SET sql_mode = 'ALLOW_INVALID_DATES'"}, statements...)...)
	files, err := filepath.Glob(filepath.Join(s.DataDir, "binlog.0*"))
	check(t, err)
	data, err := os.ReadFile(slices.Max(files))
	check(t, err)
	data = data[s.read:]
	s.read += int64(len(data))

	const header, postHeader, checksum = 19, 8, 4
	ops := map[byte]row.Op{23: row.Insert, 24: row.Update, 25: row.Delete, 30: row.Insert, 31: row.Update, 32: row.Delete, 39: row.Update}
	var events []logged
	var tableMap []byte
	for len(data) > 0 {
		code, size := data[4], binary.LittleEndian.Uint32(data[9:])
		body := data[header : size-checksum]
		data = data[size:]
		if code == 19 {
			tableMap = body[postHeader:]
		} else if op, ok := ops[code]; ok {
			body = body[postHeader:]
			if code >= 30 {
				body = body[binary.LittleEndian.Uint16(body):]
			}
			events = append(events, logged{tableMap, op, code == 39, body})
		}
	}
	return events
}

var meta = format.Meta{ID: []byte("id"), GTID: []byte("gtid"), Time: time.Unix(1798217809, 123456789)}

// publish takes l all the way to JSON.
func (l logged) publish(d row.Dialect) (events []string, err error) {
	table, err := row.ParseTable(l.TableMap, d)
	if err != nil {
		return nil, err
	}
	return l.publishAs(table)
}

// publish is logged.publish, under the table's present definition if the table map does not say enough.
func (s *source) publish(t *testing.T, l logged) (events []string, err error) {
	t.Helper()
	events, err = l.publish(s.dialect)
	if !errors.Is(err, row.ErrNoNames) && !errors.Is(err, row.ErrNoScale) {
		return events, err
	}
	m, err := row.ParseTableMap(l.TableMap, s.dialect)
	check(t, err)
	server, err := s.catalogue.SchemaServer()
	check(t, err)
	found, err := s.catalogue.Definition(server, schema.Name{DB: m.DB, Name: m.Name})
	if found.Table == nil {
		t.Fatalf("the catalogue gives %+v, %v", found, err)
	}
	def, err := found.Table.Definition(m)
	check(t, err)
	table, err := m.Bind(def)
	check(t, err)
	return l.publishAs(table)
}

func (l logged) publishAs(table *row.Table) (events []string, err error) {
	var rows row.Rows
	if err := rows.Reset(table, l.Op, l.Partial, l.Body); err != nil {
		return nil, err
	}
	f := format.Binlogd{}.Table(table)
	for rows.Next() {
		event, err := f.AppendRow(nil, meta, l.Op, rows.Before(), rows.After())
		if err != nil {
			return nil, err
		}
		var drained []byte
		rest, err := f.StreamRow(nil, meta, l.Op, rows.Before(), rows.After(), func(b []byte) []byte {
			drained = append(drained, b...)
			return b[:0]
		})
		if streamed := string(drained) + string(rest); err != nil || streamed != string(event) {
			return nil, fmt.Errorf("written in pieces, %.500s becomes %.500s: %w", event, streamed, err)
		}
		events = append(events, string(event))
	}
	return events, rows.Err()
}

type image map[string]json.RawMessage

type event struct {
	Op                 string
	Key, Before, After image
	Changed            []string
	text               string
}

// rest is the event from "key" on, without the fields that never vary.
func (e event) rest() string {
	_, rest, _ := strings.Cut(e.text, `.123456Z",`)
	return strings.TrimSuffix(rest, "}")
}

// events runs statements and returns their events.
func (s *source) events(t *testing.T, statements ...string) []event {
	t.Helper()
	var events []event
	for _, l := range s.run(t, statements...) {
		texts, err := s.publish(t, l)
		check(t, err)
		s.keepSample(t, l, texts)
		for _, text := range texts {
			e := event{text: text}
			if err := json.Unmarshal([]byte(text), &e); err != nil || !utf8.ValidString(text) {
				t.Fatalf("not JSON in UTF-8 (%v): %.2000q", err, text)
			}
			events = append(events, e)
		}
	}
	return events
}

// expect checks the rest of each event that statements cause.
func (s *source) expect(t *testing.T, statements []string, want ...string) {
	t.Helper()
	var got []string
	for _, e := range s.events(t, statements...) {
		got = append(got, e.rest())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// refuses checks that the last event of statements fails with an error that holds all of words.
func (s *source) refuses(t *testing.T, statements []string, words ...string) error {
	t.Helper()
	events := s.run(t, statements...)
	_, err := s.publish(t, events[len(events)-1])
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("want an error with %q, got: %v", word, err)
		}
	}
	return err
}

// replays checks that replaying the events of statements gives what SELECT gives,
// and that each before image is the row as replayed so far. The table has a column id.
func (s *source) replays(t *testing.T, table string, statements ...string) {
	t.Helper()
	replayed := map[string]image{}
	for _, e := range s.events(t, statements...) {
		current := image{}
		if e.Before != nil {
			id := string(e.Before["id"])
			current = replayed[id]
			delete(replayed, id)
			for name, value := range e.Before {
				if !bytes.Equal(value, current[name]) {
					t.Fatalf("row %s: %s was %.300s, but the before image has %.300s", id, name, current[name], value)
				}
			}
		}
		if e.After != nil {
			maps.Copy(current, e.After)
			replayed[string(current["id"])] = current
		}
	}

	columns := s.Rows(t, "SELECT column_name AS name, data_type AS type "+
		"FROM information_schema.columns WHERE table_schema = 'd' AND table_name = ?", table)
	var list []string
	for _, c := range columns {
		list = append(list, strings.ReplaceAll(selector(c["type"]), "@", "`"+c["name"]+"`")+" AS `"+c["name"]+"`")
	}
	selected := s.Rows(t, "SELECT "+strings.Join(list, ", ")+" FROM d."+table)
	if len(selected) == 0 || len(selected) != len(replayed) {
		t.Fatalf("SELECT gives %d rows and replaying %d", len(selected), len(replayed))
	}
	for _, want := range selected {
		got := replayed[want["id"]]
		if len(got) != len(columns) {
			t.Fatalf("row %s has columns %v, want %v", want["id"], slices.Sorted(maps.Keys(got)), columns)
		}
		for _, c := range columns {
			value := "null"
			if text, ok := want[c["name"]]; ok {
				if s.Is57() && c["type"] == "json" {
					text = mendJSON(text)
					got[c["name"]] = wholeDouble.ReplaceAll(got[c["name"]], []byte("$1"))
				}
				value = encode(t, c["type"], text)
			}
			if string(got[c["name"]]) != value {
				t.Errorf("row %s, %s %s:\n got %.600s\nwant %.600s", want["id"], c["type"], c["name"], got[c["name"]], value)
			}
		}
	}
}

var wholeDouble = regexp.MustCompile(`\.0([,\]}]|$)`)

// mendJSON escapes what MySQL 5.7 does not. That version also prints the double 1.0 as 1, so no ".0" can be compared.
func mendJSON(text string) string {
	return wholeDouble.ReplaceAllString(strings.NewReplacer("\n", `\n`, "\x1f", `\u001f`).Replace(text), "$1")
}

// selector is the expression that gives a column, @, in the form that encode takes.
func selector(sqlType string) string {
	switch sqlType {
	case "bit", "year", "tinyint", "smallint", "mediumint", "int", "bigint", "decimal":
		return "CONCAT(@ + 0)"
	case "float", "double":
		return "@ * 1e0"
	case "uuid", "inet4", "inet6":
		return "CAST(@ AS BINARY(" + map[string]string{"uuid": "16", "inet4": "4", "inet6": "16"}[sqlType] + "))"
	case "enum", "set":
		return "CONVERT(@ USING utf8mb4)"
	}
	return "@"
}

// encode is a second, slow writing of the documented encodings, from SELECT's text.
func encode(t *testing.T, sqlType, text string) string {
	switch sqlType {
	case "bit", "year", "tinyint", "smallint", "mediumint", "int", "bigint":
		return text
	case "float", "double":
		f, err := strconv.ParseFloat(text, 64)
		check(t, err)
		if sqlType == "float" {
			return marshal(t, float32(f))
		}
		return marshal(t, f)
	case "datetime":
		return marshal(t, strings.Replace(text, " ", "T", 1))
	case "timestamp":
		return marshal(t, strings.Replace(text, " ", "T", 1)+"Z")
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "uuid", "inet4", "inet6":
		return marshal(t, base64.StdEncoding.EncodeToString([]byte(text)))
	case "set":
		return marshal(t, strings.FieldsFunc(text, func(r rune) bool { return r == ',' }))
	case "json":
		var compact bytes.Buffer
		check(t, json.Compact(&compact, []byte(text)))
		return compact.String()
	case "geometry", "point", "linestring", "polygon", "multipoint", "geomcollection", "geometrycollection":
		b := []byte(text + "\x00\x00\x00\x00")[:max(4, len(text))]
		return fmt.Sprintf(`{"srid":%d,"wkb":%s}`, binary.LittleEndian.Uint32(b), marshal(t, b[4:]))
	case "vector":
		floats := []float32{}
		for b := range slices.Chunk([]byte(text), 4) {
			floats = append(floats, math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
		return marshal(t, floats)
	}
	return marshal(t, text)
}

func marshal[T any](t *testing.T, v T) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	check(t, e.Encode(v))
	return strings.TrimSuffix(b.String(), "\n")
}
