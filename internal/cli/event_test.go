package cli

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/feed"
)

func TestFormatEvent(t *testing.T) {
	const (
		own      = `"ts":"2026-12-25T16:56:49.123456Z"`
		debezium = `"source":{"ts_ms":1798217809123},"ts_ms":1`
	)
	// In want, ( and [ begin red and green, which ) and ] end.
	coloured := strings.NewReplacer("(", "\x1b[31m", ")", "\x1b[0m", "[", "\x1b[32m", "]", "\x1b[0m")
	plain := strings.NewReplacer("(", "", ")", "", "[", "", "]", "")
	for _, c := range []struct{ subject, fields, want string }{
		{"t.insert", own + `,"after":{"id":18446744073709551615}`, `insert   shop.t  #9  [{"id":18446744073709551615}]`},
		{"t.delete.3", own + `,"before":{"id":7}`, `delete   shop.t  #9  ({"id":7})`},
		{"t.update", own + `,"before":{"z":0,"a":1},"after":{"z":0,"a":2},"changed":["a"]`, `update   shop.t  #9  z: 0, a: (1) -> [2]`},
		{"t.update", own + `,"key":{"k":7},"before":{"k":7,"a":1},"after":{"k":7,"a":2,"b":3},"changed":["a","b"]`,
			`update   shop.t  #9  {"k":7}  a: (1) -> [2], b: (?) -> [3]`},
		{"t.update", own + ",\"key\":{\"k\":\"\u009b\"},\"before\":{\"\\n\":\"\u202e\"},\"after\":{\"\\n\":\"\x7f\"},\"changed\":[\"\\n\"]",
			`update   shop.t  #9  {"k":"\u009b"}  \u000a: ("\u202e") -> ["\u007f"]`},
		{"%1B.truncate", own, `truncate shop.\u001b  #9`},
		{"%.ddl", own + `,"sql":"DROP\n  DATABASE\u001b shop"`, `ddl      shop  #9  DROP DATABASE\u001b shop`},
		{"t.insert", debezium + `,"op":"c","before":null,"after":{"id":7}`, `insert   shop.t  #9  [{"id":7}]`},
		{"t.update.0", debezium + `,"op":"u","before":{"id":7,"a":1},"after":{"id":7,"a":null}`, `update   shop.t  #9  id: 7, a: (1) -> [null]`},
		{"t.truncate", debezium + `,"op":"t","before":null,"after":null`, `truncate shop.t  #9`},
	} {
		e, err := feed.Parse(feed.Message{Sequence: 9, Subject: "binlog.e.shop." + c.subject, Body: []byte("{" + c.fields + "}")})
		if err != nil {
			t.Fatal(err)
		}
		for p, marks := range map[palette]*strings.Replacer{true: coloured, false: plain} {
			if got, want := formatEntry(e, p), "2026-12-25T16:56:49.123Z  "+marks.Replace(c.want); got != want {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		}
	}
}
