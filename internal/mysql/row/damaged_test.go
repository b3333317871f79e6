package row_test

import (
	"encoding/binary"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// oneColumn is the table map of d.t, whose only column is c.
func oneColumn(code, params, metadata string) []byte {
	return []byte("\x01d\x00\x01t\x00\x01" + code + string(rune(len(params))) + params + "\x01\x04\x02\x01c" + metadata)
}

func insert(tableMap []byte, value string) logged {
	return logged{TableMap: tableMap, Op: row.Insert, Body: []byte("\x01\x01\x00" + value)}
}

func long(s string) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(len(s)))) + s }

func jsonTable() []byte { return oneColumn("\xf5", "\x04", "") }

func partialUpdate(doc, diffs string) logged {
	return logged{jsonTable(), row.Update, true, []byte("\x01\x01\x01\x00" + long(doc) + "\x01\x01\x00" + long(diffs))}
}

// nestedArrays is a document of arrays, each holding the next one.
func nestedArrays(depth int) string { return sharedArrays(depth, 1) }

// sharedArrays points all the entries of each array at the same next one.
func sharedArrays(depth, entries int) string {
	doc := "\x00\x00\x04\x00"
	for range depth {
		u16 := func(n int) string { return string(binary.LittleEndian.AppendUint16(nil, uint16(n))) }
		header := 4 + 3*entries
		doc = u16(entries) + u16(header+len(doc)) + strings.Repeat("\x02"+u16(header), entries) + doc
	}
	return "\x02" + doc
}

func TestRefusals(t *testing.T) {
	const signed, binaryText = "\x01\x01\x00", "\x03\x01\x3f"
	compressed := oneColumn("\x8c", "\x04", binaryText)
	tiny := oneColumn("\x01", "", signed)
	for _, c := range []struct {
		name string
		logged
		want string
	}{
		{"unknown type", insert(oneColumn("\xc8", "", ""), ""), `column "c": its type, code 200, is unknown`},
		{"old date past its months", insert(oneColumn("\x0c", "", ""), "\x00\x6d\x7c\x4d\x00\x00\x00\x00"), `column "c": a value is impossible`},
		{"old decimal", insert(oneColumn("\x00", "", ""), ""), `column "c": it has a format from before MySQL 5.0`},
		{"unknown collation", insert(oneColumn("\xfc", "\x01", "\x03\x01\x07"), ""), `column "c": it has collation 7`},
		{"unknown character set", insert(oneColumn("\xfc", "\x01", "\x03\x01\x08"), ""), `column "c": character set "ebcdic"`},
		{"no signs", insert(oneColumn("\x01", "", ""), "\xff"), "the signs in its table map"},
		{"no collation", insert(oneColumn("\xfc", "\x01", ""), "\x00"), "the character sets in its table map"},
		{"a collation too many", insert(oneColumn("\xfc", "\x01", "\x03\x02\x3f\x3f"), "\x00"), "the character sets in its table map"},
		{
			"huge label count", insert(oneColumn("\xfe", "\xf7\x01", "\x0b\x01\x3f\x06\x09\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"), ""),
			"the labels in its table map",
		},
		{"key past the columns", insert(oneColumn("\x01", "", signed+"\x08\x01\x01"), "\x01"), "the key columns in its table map"},
		{"other columns", logged{tiny, row.Insert, false, []byte("\x02\x03\x00\x01\x01")}, "does not have the columns"},
		{"rows of no size", logged{tiny, row.Insert, false, []byte("\x01\xfe\x00")}, "without any column"},
		{
			"ENUM past its labels", insert(oneColumn("\xfe", "\xf7\x01", "\x0b\x01\x3f\x06\x03\x01\x01a"), "\x02"),
			`column "c": a value is impossible`,
		},
		{
			"SET past its labels", insert(oneColumn("\xfe", "\xf8\x01", "\x0b\x01\x3f\x05\x03\x01\x01a"), "\x02"),
			`column "c": a value is impossible`,
		},
		{"DECIMAL group too large", insert(oneColumn("\xf6", "\x02\x00", signed), "\xe4"), `column "c": a value is impossible`},
		{"NaN", insert(oneColumn("\x04", "\x04", signed), "\x00\x00\xc0\x7f"), `column "c": it holds NaN`},
		{"JSON too deep", insert(jsonTable(), long(nestedArrays(200))), `column "c": a value is impossible`},
		{"JSON that doubles at each level", insert(jsonTable(), long(sharedArrays(90, 2))), `column "c": a value is impossible`},
		{"diff off the document", partialUpdate(nestedArrays(1), "\x02\x04$[5]"), `column "c": a partial JSON update does not fit`},
		{"unknown value option", logged{tiny, row.Update, true, []byte("\x01\x01\x01\x00\x01\x02\x00\x01")}, "binlog_row_value_options"},
		{"unknown compression", insert(compressed, long("\x91\x01")), `column "c": it is compressed by a method`},
		{"inflates past the limit", insert(compressed, long("\x8c\x40\x00\x00\x01\x03\x00")), "limit of 1 GiB"},
		{"inflates to less than claimed", insert(compressed, long("\x8c\x3f\x00\x00\x00\x03\x00")), "does not inflate to its stated size"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := row.Dialect{Charsets: map[uint64]string{8: "ebcdic"}}
			_, err := c.publish(d)
			for _, want := range []string{`table "d.t"`, c.want, "excluding the table"} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Fatalf("want an error with %q, got: %v", want, err)
				}
			}
			survives(t, c.logged, d)
		})
	}
}

func TestLargeEventIsNotKept(t *testing.T) {
	table, err := row.ParseTable(oneColumn("\xfc", "\x04", "\x03\x01\x3f"), row.Dialect{})
	check(t, err)
	var rows row.Rows
	body := insert(nil, long(strings.Repeat("x", 5<<20))).Body
	held := weak.Make(&body[0])
	check(t, rows.Reset(table, row.Insert, false, body))
	if !rows.Next() || len(rows.After()[0].Bytes) != 5<<20 || rows.Next() {
		t.Fatalf("want one row, got error %v", rows.Err())
	}
	runtime.GC()
	if held.Value() != nil {
		t.Error("the event is still reachable")
	}
	check(t, rows.Err())
}

func TestTableName(t *testing.T) {
	if db, name, err := row.TableName(jsonTable()); string(db) != "d" || string(name) != "t" || err != nil {
		t.Errorf("got %q, %q, %v", db, name, err)
	}
	if _, _, err := row.TableName(jsonTable()[:4]); err == nil {
		t.Error("a cut name passed")
	}
}
